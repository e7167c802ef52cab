// State that a whole process shares, and that survives fork() and exit().

#ifndef TFCKPT_OS_PER_PROCESS_H_
#define TFCKPT_OS_PER_PROCESS_H_

#include <atomic>
#include <memory>

#include "tfckpt/internal/owning_process.h"

namespace tfckpt::os {

// This process's one T, made on first use. It is never destroyed, so threads and destructors may
// use it during exit(). A forked child gets a new one, because its copy of the parent's may be half
// changed, or locked by a thread that the child lacks.
template <typename T>
T& per_process() {
  struct Instance {
    T value{};
    internal::OwningProcess owner;
    const Instance* parents = nullptr;  // Keeps leak checkers quiet.
  };
  static std::atomic<Instance*> current{nullptr};
  Instance* seen = current.load();
  if (seen != nullptr && !seen->owner.inherited()) return seen->value;
  auto made = std::make_unique<Instance>();
  made->parents = seen;
  return current.compare_exchange_strong(seen, made.get()) ? made.release()->value : seen->value;
}

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_PER_PROCESS_H_
