// Records on their way to an event file, and the thread that takes them there.

#ifndef TFCKPT_SUMMARY_EVENT_QUEUE_H_
#define TFCKPT_SUMMARY_EVENT_QUEUE_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/background_thread.h"
#include "os/mutex.h"
#include "summary/event_file.h"
#include "tfckpt/internal/owning_process.h"
#include "tfckpt/summary_writer.h"

namespace tfckpt::internal {

// Thread-safe, and the lock is never held across a file operation. The methods
// report errors as SummaryWriter describes.
class EventQueue {
 public:
  EventQueue(EventFile file, const SummaryWriterOptions& options);
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;
  // Closes, and logs an error that no call has returned yet.
  ~EventQueue();

  // Starts the thread. ResourceExhausted if there is none to be had. From then on exit() flushes.
  absl::Status start();

  // True in a forked child, which has no such thread, and perhaps a lock that
  // nobody will release. It may call nothing else, not even the destructor.
  bool inherited() const { return owner_.inherited(); }

  // Takes whole records. What is `essential` is taken even when the queue is full.
  absl::Status push(std::string_view records, bool essential = false);

  absl::Status flush();
  // Waits, at most for `timeout`, until what is queued is written, but not synced.
  absl::Status start_flush(std::chrono::seconds timeout);
  absl::Status close();
  std::string path() const;
  bool has_written() const;

 private:
  void run();
  bool flush_or_close_asked() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void wait_for_work() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status write_taken(bool sync, bool close) ABSL_LOCKS_EXCLUDED(mutex_);
  bool has_room(size_t size) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status closed_error() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const double flush_secs_;
  const size_t chunk_size_;
  const size_t capacity_;
  // With this many bytes waiting, the thread does not wait for the timer.
  const size_t write_threshold_;
  const bool wait_when_full_;
  OwningProcess owner_;

  // Only the thread uses these two. Chunks that could not be written stay for the next attempt.
  EventFile file_;
  std::list<std::string> taken_;

  bool started_ = false;
  BackgroundThread thread_;

  mutable os::Mutex mutex_;
  os::ConditionVariable work_;
  os::ConditionVariable progress_;
  // In chunks of whole records, so that a long queue is never copied to grow.
  std::list<std::string> pending_ ABSL_GUARDED_BY(mutex_);
  // The bytes not yet written, including those that the thread has taken.
  size_t unwritten_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t written_ ABSL_GUARDED_BY(mutex_) = 0;
  bool room_wanted_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t flushes_asked_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t flushes_done_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t failures_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status last_failure_ ABSL_GUARDED_BY(mutex_);
  // Whether the thread's latest attempt to write failed.
  bool failing_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status unreported_error_ ABSL_GUARDED_BY(mutex_);
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::string path_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SUMMARY_EVENT_QUEUE_H_
