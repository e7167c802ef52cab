// The short way through a restore, for the usual variable: host memory that takes the tensor of
// its own name just as that is stored. It needs no view and no Fill, only an address.

#ifndef TFCKPT_SAVER_RESTORE_PLAIN_FILLS_H_
#define TFCKPT_SAVER_RESTORE_PLAIN_FILLS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

class PlainFills {
 public:
  explicit PlainFills(const Checkpoint& checkpoint)
      : checkpoint_(checkpoint), memory_(checkpoint.tensor_count()) {}

  // Takes on a plain variable (see VariableSet::PlainTaker) if its name, dtype and shape are those
  // of a tensor that no other has taken, and it can be written.
  bool take(const TensorView& view);

  size_t count() const { return count_; }
  uint64_t bytes() const { return bytes_; }
  bool has(size_t tensor) const { return memory_[tensor] != nullptr; }

  // Adds a target for each. If there are any, it leaves all in the order of their tensors.
  void add_targets(std::vector<ReadTarget>& targets) const;

  // The variables' names, sorted, with room for `spare` more.
  std::vector<std::string> names(size_t spare = 0) const;

 private:
  const Checkpoint& checkpoint_;
  // By tensor; null for one that is not taken.
  std::vector<void*> memory_;
  size_t count_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_PLAIN_FILLS_H_
