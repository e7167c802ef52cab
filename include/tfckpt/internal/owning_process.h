// Tells the process that made an object from a forked child, which has only a copy of it.

#ifndef TFCKPT_INTERNAL_OWNING_PROCESS_H_
#define TFCKPT_INTERNAL_OWNING_PROCESS_H_

#include <cstdint>
#include <memory>

#include "tfckpt/export.h"

namespace tfckpt::internal {

// How many forks led to this process since the first call. It costs no system call.
TFCKPT_API uint64_t forks_so_far();

// A member for an object whose threads, files or devices stay with the process that made it.
class OwningProcess {
 public:
  bool inherited() const { return forks_so_far() != forks_; }

 private:
  uint64_t forks_ = forks_so_far();
};

// In a forked child, lets go of `object` without destroying it. Its destructor would wait for a
// thread that the child lacks, or remove files that the parent is writing.
template <typename T>
void abandon_if_inherited(std::unique_ptr<T>& object) {
  // NOLINTNEXTLINE(bugprone-unused-return-value)
  if (object && object->inherited()) object.release();
}

// Shares `object` among owners, the last of which follows the same rule.
template <typename T>
std::shared_ptr<T> share_until_fork(std::unique_ptr<T> object) {
  return std::shared_ptr<T>(object.release(), [](T* done) {
    if (!done->inherited()) delete done;
  });
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_OWNING_PROCESS_H_
