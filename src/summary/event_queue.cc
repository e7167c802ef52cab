#include "summary/event_queue.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

#include "base/out_of_memory.h"
#include "base/text.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kEventChunkSize = size_t{64} << 10;
// In a bucket each chunk is a request.
constexpr size_t kBucketEventChunkSize = size_t{4} << 20;
constexpr double kLeastRetrySecs = 0.25;
// With a longer flush_secs, a deadline could overflow the clock.
constexpr double kMostFlushSecs = 1e9;

}  // namespace

EventQueue::EventQueue(EventFile file, const SummaryWriterOptions& options)
    : flush_secs_(std::min(options.flush_secs, kMostFlushSecs)),
      chunk_size_(file.in_bucket() ? kBucketEventChunkSize : kEventChunkSize),
      capacity_(options.max_pending_bytes),
      write_threshold_(std::clamp<size_t>(capacity_ / 2, 1, 8 * kEventChunkSize)),
      wait_when_full_(options.wait_when_full),
      file_(std::move(file)),
      path_(file_.path()) {}

EventQueue::~EventQueue() {
  if (!started_) return;
  const absl::Status status = unless_out_of_memory([this] { return close(); });
  if (!status.ok()) log_message(LogLevel::kError, to_std(status.message()));
  thread_.join();
}

absl::Status EventQueue::start() {
  const auto drain = [this] {
    const absl::Status status = flush();
    if (!status.ok() && !absl::IsFailedPrecondition(status)) {
      log_message(LogLevel::kError, to_std(status.message()));
    }
  };
  started_ = thread_.start([this] { run(); }, drain);
  if (started_) return absl::OkStatus();
  return absl::ResourceExhaustedError(cat("there is no thread to write ", path()));
}

bool EventQueue::has_room(size_t size) const {
  return unwritten_ == 0 || unwritten_ + size <= capacity_;
}

absl::Status EventQueue::closed_error() const {
  return absl::FailedPreconditionError(cat("the summary writer of ", path_, " is closed"));
}

absl::Status EventQueue::push(std::string_view records, bool essential) {
  const os::MutexLock lock(mutex_);
  while (!closing_ && !essential && !has_room(records.size())) {
    room_wanted_ = true;
    work_.notify_one();
    if (!wait_when_full_ || failing_) {
      return absl::ResourceExhaustedError(
          cat("an event was dropped: ", unwritten_, " bytes are waiting for ", path_,
              " and max_pending_bytes is ", capacity_, failing_ ? "; " : "",
              failing_ ? last_failure_.message() : ""));
    }
    progress_.wait(mutex_);
  }
  if (closing_) return closed_error();

  if (pending_.empty() || pending_.back().size() + records.size() > chunk_size_) {
    std::string chunk;
    // A queue that is busy with small records will fill a whole chunk.
    if (!pending_.empty() && records.size() < kEventChunkSize / 16) chunk.reserve(kEventChunkSize);
    pending_.push_back(std::move(chunk));
  }
  pending_.back().append(records);
  const size_t before = std::exchange(unwritten_, unwritten_ + records.size());
  absl::Status earlier = std::exchange(unreported_error_, absl::OkStatus());
  if (before == 0 || (before < write_threshold_ && unwritten_ >= write_threshold_))
    work_.notify_one();
  return earlier;
}

absl::Status EventQueue::start_flush(std::chrono::seconds timeout) {
  const os::MutexLock lock(mutex_);
  if (closing_) return closed_error();
  ++flushes_asked_;
  work_.notify_one();
  absl::Status earlier = std::exchange(unreported_error_, absl::OkStatus());
  const uint64_t goal = written_ + unwritten_;
  const auto deadline = os::ConditionVariable::Clock::now() + timeout;
  while (written_ < goal && !failing_) {
    if (!progress_.wait_until(mutex_, deadline)) break;
  }
  return earlier;
}

absl::Status EventQueue::flush() {
  const os::MutexLock lock(mutex_);
  if (closing_) return closed_error();
  const uint64_t flush_number = ++flushes_asked_;
  const uint64_t failures_before = failures_;
  work_.notify_one();
  while (flushes_done_ < flush_number) progress_.wait(mutex_);
  absl::Status status = std::exchange(unreported_error_, absl::OkStatus());
  // A call on another thread may already have returned the error of this very flush.
  if (failures_ != failures_before) status.Update(last_failure_);
  return status;
}

absl::Status EventQueue::close() {
  const os::MutexLock lock(mutex_);
  const bool first = !std::exchange(closing_, true);
  work_.notify_one();
  while (!closed_) progress_.wait(mutex_);
  if (!first) return absl::OkStatus();
  if (unwritten_ == 0) return std::exchange(unreported_error_, absl::OkStatus());
  return annotate(last_failure_, cat(unwritten_, " bytes of events are lost"));
}

bool EventQueue::has_written() const {
  const os::MutexLock lock(mutex_);
  return written_ > 0;
}

std::string EventQueue::path() const {
  const os::MutexLock lock(mutex_);
  return path_;
}

bool EventQueue::flush_or_close_asked() const { return closing_ || flushes_asked_ > flushes_done_; }

void EventQueue::wait_for_work() {
  while (!flush_or_close_asked() && unwritten_ == 0) work_.wait(mutex_);
  using Clock = os::ConditionVariable::Clock;
  const std::chrono::duration<double> delay(failing_ ? std::max(flush_secs_, kLeastRetrySecs)
                                                     : flush_secs_);
  const auto deadline = Clock::now() + std::chrono::ceil<Clock::duration>(delay);
  while (!flush_or_close_asked() &&
         (failing_ || (!room_wanted_ && unwritten_ < write_threshold_))) {
    if (!work_.wait_until(mutex_, deadline)) break;
  }
}

// Callers wait for this thread, so no lack of memory may end it.
void EventQueue::run() {
  const os::MutexLock lock(mutex_);
  while (!closed_) {
    wait_for_work();
    const uint64_t flush_number = flushes_asked_;
    const bool last = closing_;
    const bool sync = last || flush_number > flushes_done_;
    taken_.splice(taken_.end(), pending_);
    room_wanted_ = false;

    mutex_.unlock();
    const absl::Status status = unless_out_of_memory(
        [&] { return annotate(write_taken(sync, last), "writing summaries"); });
    mutex_.lock();

    failing_ = !status.ok();
    if (failing_) {
      ++failures_;
      last_failure_ = status;
      unreported_error_.Update(status);
    }
    ignoring_out_of_memory([this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { path_ = file_.path(); });
    flushes_done_ = flush_number;
    closed_ = last;
    progress_.notify_all();
  }
}

absl::Status EventQueue::write_taken(bool sync, bool close) try {
  absl::Status status = taken_.empty() ? absl::OkStatus() : file_.renew_if_lost();
  while (status.ok() && !taken_.empty()) {
    status = file_.append(taken_.front());
    if (!status.ok()) break;
    const size_t written = taken_.front().size();
    taken_.pop_front();
    const os::MutexLock lock(mutex_);
    unwritten_ -= written;
    written_ += written;
    progress_.notify_all();
  }
  if (sync) status.Update(file_.sync());
  if (close) status.Update(file_.close());
  return status;
} catch (const std::bad_alloc&) {
  return out_of_memory();
} catch (const std::exception& error) {
  // From a FileSystem of the user's, with no caller on this thread to pass it to.
  return absl::UnknownError(cat(file_.path(), ": ", error.what()));
}

}  // namespace tfckpt::internal
