// Holds the training thread until a background save has finished with the variables.

#ifndef TFCKPT_SAVER_SAVE_SNAPSHOT_GATE_H_
#define TFCKPT_SAVER_SAVE_SNAPSHOT_GATE_H_

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

namespace tfckpt::internal {

class SnapshotGate {
 public:
  using Clock = std::chrono::steady_clock;

  void wait() {
    if (getpid() != process_) return;  // A forked child has no thread that would open it.
    std::unique_lock lock(mutex_);
    if (!waiting_since_) waiting_since_ = Clock::now();
    opened_.wait(lock, [this] { return open_; });
  }

  // Only the first call counts.
  void open() {
    const std::lock_guard lock(mutex_);
    if (!open_ && waiting_since_) held_ = Clock::now() - *waiting_since_;
    open_ = true;
    opened_.notify_all();
  }

  // Once it is open: how long it kept a thread waiting.
  Clock::duration held() const {
    const std::lock_guard lock(mutex_);
    return held_;
  }

 private:
  const pid_t process_ = getpid();
  mutable std::mutex mutex_;
  std::condition_variable opened_;
  bool open_ = false;
  std::optional<Clock::time_point> waiting_since_;
  Clock::duration held_{0};
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_SNAPSHOT_GATE_H_
