#include "saver/mirror/mirror.h"

#include <algorithm>
#include <utility>

#include "base/out_of_memory.h"
#include "base/parallel.h"
#include "base/text.h"
#include "io/files.h"
#include "io/url.h"
#include "os/thread_role.h"
#include "tfckpt/log.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// How many rounds in a row may fail before a flush gives up.
constexpr int kFlushAttempts = 3;

// From 10 ms up to 20 s. A store adds its own retries and jitter to each request.
std::chrono::milliseconds mirror_backoff(int failures) {
  return std::chrono::milliseconds(10 << std::min(failures - 1, 11));
}

std::string describe_step(std::optional<int64_t> step) {
  return step ? cat("step ", *step) : "no step";
}

absl::StatusOr<RunDirectory> locate_mirror(const RunDirectory& local, const SaverOptions& options) {
  const std::string& given = options.mirror;
  if (given.find('\0') != std::string::npos)
    return absl::InvalidArgumentError(cat(quote(given), " has a zero byte"));
  const bool is_url = url_root_length(given) != 0;
  const std::shared_ptr<FileSystem> fs =
      file_system_for(given, is_url ? nullptr : options.file_system);
  TFCKPT_RETURN_IF_ERROR(check_place_to_write(*fs, join_path(given, "")));
  TFCKPT_ASSIGN_OR_RETURN(const std::string path, fs->absolute(given));
  if (fs == local.fs &&
      (is_url ? path == local.path : is_same_directory(*fs, path, local.path).value_or(false))) {
    return absl::InvalidArgumentError(cat(quote(given), " is the run's own directory"));
  }
  if (!is_url) {
    if (const absl::StatusOr<FileInfo> info = fs->stat(path); info.ok() && !info->is_directory)
      return absl::InvalidArgumentError(cat(quote(given), " is a file, not a directory"));
  }
  return RunDirectory::at(fs, path, local.latest_filename);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Mirror>> Mirror::open(Store& local_store, const RunDirectory& local,
                                                     const std::string& stem,
                                                     const RetentionPolicy& retention,
                                                     const SaverOptions& options) {
  absl::StatusOr<RunDirectory> place = locate_mirror(local, options);
  TFCKPT_RETURN_IF_ERROR(annotate(place.status(), "SaverOptions::mirror"));
  return std::unique_ptr<Mirror>(
      new Mirror(local_store, {stem, {local}, {*std::move(place)}}, retention, options));
}

Mirror::Mirror(Store& local_store, RunPair pair, const RetentionPolicy& retention,
               const SaverOptions& options)
    : local_store_(local_store),
      // The limit keeps a deadline within what the clock can count.
      timeout_(std::chrono::duration_cast<Clock::duration>(
          std::chrono::duration<double>(std::min(options.mirror_timeout_secs, 1e9)))),
      pair_(std::move(pair)),
      sender_(pair_, *this, retention, options.allow_earlier_step),
      fetcher_(pair_, local_store, options.resume_without_mirror) {}

Mirror::~Mirror() {
  ignoring_out_of_memory([&] {
    look_for_annotations();
    start_if_behind();
    await_last_outcome();
  });
  stop_thread();
}

Mirror::LocalChange::LocalChange(Mirror* mirror, const std::string& name) : mirror_(mirror) {
  if (mirror_ == nullptr) return;
  const os::MutexLock lock(mirror_->mutex_);
  if (!name.empty() && !mirror_->status_.stopped) mirror_->saved_.insert(name);
  ++mirror_->local_version_;
}

void Mirror::LocalChange::saved(int64_t step) {
  if (mirror_ == nullptr) return;
  const os::MutexLock lock(mirror_->mutex_);
  mirror_->status_.local_step = step;
  if (!mirror_->restored_ && !mirror_->first_blind_step_) mirror_->first_blind_step_ = step;
}

Mirror::LocalChange::~LocalChange() {
  if (mirror_ == nullptr) return;
  {
    const os::MutexLock lock(mirror_->mutex_);
    ++mirror_->local_version_;
    mirror_->behind_ = true;
    mirror_->given_up_ = false;
    mirror_->status_.caught_up = false;
    mirror_->changed_.notify_all();
  }
  mirror_->start_if_behind();
}

Mirror::Pause::Pause(Mirror* mirror) : mirror_(mirror) {
  if (mirror_ != nullptr) mirror_->stop_thread();
}

Mirror::Pause::~Pause() {
  if (mirror_ == nullptr) return;
  {
    const os::MutexLock lock(mirror_->mutex_);
    mirror_->paused_ = false;
  }
  mirror_->start_if_behind();
}

void Mirror::went_on_from(std::optional<int64_t> step) {
  const os::MutexLock lock(mutex_);
  restored_ = true;
  given_up_ = false;
  first_blind_step_.reset();
  status_.local_step = step;
  // A rewind leaves the thread running, and is sent like any other change.
  if (!paused_) return;
  status_.mirrored_step = fetcher_.mirrored_step();
  status_.stopped = pair_.taken_over();
  status_.caught_up = false;
  behind_ = true;
  retry_at_ = {};
}

absl::StatusOr<std::string> Mirror::make_local(std::string_view path) {
  const std::string name = base_name(path);
  const std::string directory = directory_name(path);
  const auto is_in = [&](const RunDirectory& place) {
    const bool is_url = url_root_length(directory) != 0;
    return is_url == (url_root_length(place.path) != 0) &&
           join_path(place.fs->absolute(or_current(directory)).value_or(""), name) ==
               place.path_of(name);
  };
  const bool names_mirror = !directory.empty() && is_in(pair_.mirror.directory);
  if (!has_stem(name, pair_.stem) ||
      !(names_mirror || directory.empty() || is_in(pair_.local.directory)))
    return std::string(path);

  const std::string local = pair_.local.directory.path_of(name);
  if (!names_mirror && !is_damage(local_store_.own_name(path).status())) return std::string(path);
  const Pause pause(this);
  // Fetching takes ownership of the mirror, which a job at work may only if it has gone on from it.
  const MirrorStatus now = status();
  if (now.stopped || (now.local_step && !pair_.accepted_tip)) {
    if (!names_mirror) return local;
    return absl::FailedPreconditionError(
        cat("cannot take ", path, ": this job has not gone on from the mirror, or has lost it to ",
            "another. Call restore_latest() first, or name the local checkpoint"));
  }
  TFCKPT_RETURN_IF_ERROR(fetcher_.fetch_older(name, /*may_follow=*/!now.local_step));
  // The sender forgets what it knew of a checkpoint that is saved again.
  const LocalChange change(this, name);
  return local;
}

MirrorStatus Mirror::status() const {
  const os::MutexLock lock(mutex_);
  return status_;
}

bool Mirror::is_uploading() const {
  const os::MutexLock lock(mutex_);
  return running_ && !in_outage_;
}

SenderHost::News Mirror::begin_look() {
  const os::MutexLock lock(mutex_);
  while (local_version_ % 2 != 0 && !paused_) changed_.wait(mutex_);
  News news{{saved_.begin(), saved_.end()}, first_blind_step_};
  saved_.clear();
  looked_at_version_ = local_version_;
  return news;
}

bool Mirror::local_has_changed() const {
  const os::MutexLock lock(mutex_);
  return local_version_ != looked_at_version_ || local_version_ % 2 != 0;
}

absl::Status Mirror::note_progress() {
  const os::MutexLock lock(mutex_);
  last_progress_ = Clock::now();
  given_up_ = false;
  return paused_ ? absl::CancelledError("the mirror is paused") : absl::OkStatus();
}

void Mirror::note_mirrored(int64_t step) {
  const os::MutexLock lock(mutex_);
  last_progress_ = Clock::now();
  status_.mirrored_step = step;
  if (!status_.local_step) status_.local_step = step;
}

void Mirror::start_if_behind() {
  {
    const os::MutexLock lock(mutex_);
    if (running_ || paused_ || !behind_ || status_.stopped) return;
    running_ = true;
  }
  background_.join();
  if (background_.start([this] { work(); }, [this] { finish_at_exit(); })) return;
  const os::MutexLock lock(mutex_);
  running_ = false;
  status_.error = out_of_memory();
}

void Mirror::stop_thread() {
  {
    const os::MutexLock lock(mutex_);
    paused_ = true;
    changed_.notify_all();
  }
  background_.join();
}

// A stall that a flush has waited out and reported is not waited out again.
void Mirror::await_last_outcome() {
  {
    const os::MutexLock lock(mutex_);
    if (given_up_) return;
  }
  const absl::Status outcome = await_outcome();
  if (!outcome.ok()) log_message(LogLevel::kError, to_std(outcome.message()));
}

void Mirror::finish_at_exit() {
  await_last_outcome();
  const os::MutexLock lock(mutex_);
  paused_ = true;
  changed_.notify_all();
  while (running_) changed_.wait(mutex_);
}

// Returns false, and counts the thread as ended, if there is no more.
bool Mirror::wait_for_work() {
  const os::MutexLock lock(mutex_);
  while (behind_ && !paused_ && !status_.stopped) {
    if (Clock::now() >= retry_at_) return true;
    changed_.wait_until(mutex_, Clock::time_point(retry_at_));
  }
  running_ = false;
  changed_.notify_all();
  return false;
}

void Mirror::work() {
  const os::ScopedRole role(&os::ThreadRole::opens_private_files);
  while (wait_for_work()) {
    absl::StatusOr<bool> finished;
    try {
      finished = unless_out_of_memory([&] { return sender_.run_round(); });
    } catch (...) {
      finished = unless_out_of_memory(
          [] { return absl::UnknownError("the program's own code threw an exception"); });
    }
    count_thread_processor_time();
    try {
      conclude(finished);
    } catch (...) {
      // The state is up to date, and only a log message is lost.
      continue;
    }
  }
}

void Mirror::conclude(const absl::StatusOr<bool>& finished) {
  const bool shut_out = sender_.is_shut_out();
  const absl::Status error = finished.ok() ? sender_.obstacle() : finished.status();
  bool was_failing = false;
  std::optional<int64_t> mirrored;
  {
    const os::MutexLock lock(mutex_);
    const bool is_current = local_version_ == looked_at_version_;
    if (absl::IsCancelled(error) && !shut_out && (paused_ || !is_current)) return;
    // A round with more to do has not seen every obstacle, so it only ends an outage.
    const bool was_out = std::exchange(in_outage_, !finished.ok());
    if (finished.ok() && !*finished && !was_out) return;
    failures_ = finished.ok() ? 0 : failures_ + 1;
    if (finished.ok()) given_up_ = false;
    if (!finished.ok()) retry_at_ = Clock::now() + mirror_backoff(failures_);
    if (finished.value_or(false) && is_current) behind_ = false;
    status_.caught_up = !behind_ && error.ok();
    status_.stopped = shut_out;
    was_failing = !std::exchange(status_.error, error).ok();
    mirrored = status_.mirrored_step;
    changed_.notify_all();
  }
  const std::string& path = pair_.mirror.directory.path;
  if (shut_out) {
    log_message(LogLevel::kError, cat("this job has stopped writing to the mirror ", path,
                                      ", and now saves to its own disk only: ", error.message()));
  } else if (!error.ok() && !was_failing) {
    warn("the mirror ", path,
         " is falling behind, and will catch up when it can: ", error.message());
  } else if (error.ok() && was_failing) {
    log_message(LogLevel::kInfo,
                cat("the mirror ", path, " works again, and has ", describe_step(mirrored)));
  }
}

absl::Status Mirror::await_outcome() {
  const os::MutexLock lock(mutex_);
  failures_ = 0;
  retry_at_ = {};
  last_progress_ = Clock::now();
  changed_.notify_all();
  bool stalled = false;
  while (running_ && failures_ < kFlushAttempts && !stalled) {
    changed_.wait_until(mutex_, last_progress_ + timeout_);
    stalled = Clock::now() >= last_progress_ + timeout_;
  }
  given_up_ = stalled && behind_;
  absl::Status error = status_.error;
  if (error.ok() && behind_) {
    error = absl::DeadlineExceededError("it made no progress within mirror_timeout_secs");
  }
  if (error.ok()) return error;
  return annotate(error, cat("the mirror ", pair_.mirror.directory.path, " is known to have ",
                             describe_step(status_.mirrored_step), ", and the local run has ",
                             describe_step(status_.local_step)));
}

// An evaluator's change tells nobody. Once the mirror has caught up, no round is under way.
void Mirror::look_for_annotations() {
  if (!status().caught_up || !sender_.has_missed_annotation()) return;
  const os::MutexLock lock(mutex_);
  behind_ = true;
  status_.caught_up = false;
}

absl::Status Mirror::flush() {
  look_for_annotations();
  {
    // What an earlier job left unsent counts too, and so does an obstacle that may be gone by now.
    const os::MutexLock lock(mutex_);
    behind_ |= !status_.caught_up;
  }
  start_if_behind();
  return await_outcome();
}

}  // namespace tfckpt::internal
