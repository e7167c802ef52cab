// Records on their way to an event file, and the thread that takes them there.

#ifndef TFCKPT_SUMMARY_EVENT_QUEUE_H_
#define TFCKPT_SUMMARY_EVENT_QUEUE_H_

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "summary/event_file.h"
#include "tfckpt/summary_writer.h"

namespace tfckpt::internal {

// Thread-safe, and the lock is never held across a file operation. The methods
// report errors as SummaryWriter describes.
class EventQueue {
 public:
  EventQueue(EventFile file, const SummaryWriterOptions& options);
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;
  // Closes, and logs an error that nobody collected.
  ~EventQueue();

  // Starts the thread. ResourceExhausted if there is none to be had.
  absl::Status start();

  // True in a forked child, which has no such thread, and perhaps a lock that
  // nobody will release. It may call nothing else, not even the destructor.
  bool inherited() const;

  // Takes whole records. What is `essential` is taken even when the queue is full.
  absl::Status push(std::string_view records, bool essential = false);

  absl::Status flush();
  // Waits, at most for `patience`, until what is queued is written, but not synced.
  absl::Status start_flush(std::chrono::seconds patience);
  absl::Status close();
  std::string path() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void run();
  void wait_for_work(Lock& lock);
  absl::Status write_round(std::deque<std::string>& chunks, bool sync, bool close);
  bool has_room(size_t size) const;
  absl::Status closed_error() const;

  const double flush_secs_;
  const size_t capacity_;
  // With this many bytes waiting, the thread does not wait for the timer.
  const size_t prompt_size_;
  const bool wait_when_full_;
  const uint64_t forks_at_start_;

  EventFile file_;  // Only the thread uses it.
  std::thread thread_;

  mutable std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable progress_;
  // In chunks of whole records, so that a long queue is never copied to grow.
  std::deque<std::string> pending_;
  // The bytes not yet written, those in the thread's hands included.
  size_t unwritten_ = 0;
  uint64_t written_ = 0;
  bool room_wanted_ = false;
  uint64_t flushes_asked_ = 0;
  uint64_t flushes_done_ = 0;
  uint64_t failures_ = 0;
  absl::Status last_failure_;
  // Whether the latest round failed.
  bool failing_ = false;
  absl::Status uncollected_;
  bool closing_ = false;
  bool closed_ = false;
  std::string path_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SUMMARY_EVENT_QUEUE_H_
