// Holds the training thread until a background save has finished with the variables.

#ifndef TFCKPT_SAVER_SAVE_SNAPSHOT_GATE_H_
#define TFCKPT_SAVER_SAVE_SNAPSHOT_GATE_H_

#include <chrono>
#include <optional>

#include "os/mutex.h"
#include "tfckpt/internal/owning_process.h"

namespace tfckpt::internal {

class SnapshotGate {
 public:
  using Clock = std::chrono::steady_clock;

  void wait() {
    if (owner_.inherited()) return;  // A forked child has no thread that would open it.
    const os::MutexLock lock(mutex_);
    if (!waiting_since_) waiting_since_ = Clock::now();
    while (!open_) opened_.wait(mutex_);
  }

  // Lets the waiting thread go on. Further calls do nothing.
  void open() {
    const os::MutexLock lock(mutex_);
    if (!open_ && waiting_since_) held_ = Clock::now() - *waiting_since_;
    open_ = true;
    opened_.notify_all();
  }

  // How long the gate kept a thread waiting; 0 until it is open.
  Clock::duration held() const {
    const os::MutexLock lock(mutex_);
    return held_;
  }

 private:
  OwningProcess owner_;
  mutable os::Mutex mutex_;
  os::ConditionVariable opened_;
  bool open_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Clock::time_point> waiting_since_ ABSL_GUARDED_BY(mutex_);
  Clock::duration held_ ABSL_GUARDED_BY(mutex_){0};
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_SNAPSHOT_GATE_H_
