// State that a whole process shares, and that survives fork() and exit().

#ifndef TFCKPT_OS_PER_PROCESS_H_
#define TFCKPT_OS_PER_PROCESS_H_

#include <atomic>
#include <memory>

#include "tfckpt/internal/owning_process.h"

namespace tfckpt::os {

// A T for each process, made on first use. A forked child gets a new one, because its copy of the
// parent's may be half changed, or locked by a thread that the child lacks. Thread-safe.
template <typename T>
class PerProcess {
 public:
  T& get() {
    Instance* seen = current_.load();
    if (seen != nullptr && !seen->owner.inherited()) return seen->value;
    auto made = std::make_unique<Instance>();
    made->parents = seen;
    return current_.compare_exchange_strong(seen, made.get()) ? made.release()->value : seen->value;
  }

 protected:
  struct Instance {
    T value{};
    internal::OwningProcess owner;
    const Instance* parents = nullptr;  // Keeps leak checkers quiet.
  };

  std::atomic<Instance*> current_{nullptr};
};

// The same as a member, whose T goes with it unless that is the parent process's.
template <typename T>
class OwnedPerProcess : public PerProcess<T> {
 public:
  ~OwnedPerProcess() {
    if (auto* const instance = this->current_.load(); instance && !instance->owner.inherited())
      delete instance;
  }
};

// This process's one T. It is never destroyed, so threads and destructors may use it during exit().
template <typename T>
T& per_process() {
  static PerProcess<T> instance;
  return instance.get();
}

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_PER_PROCESS_H_
