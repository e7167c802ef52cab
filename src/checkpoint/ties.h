// Tied weights: one tensor that a model knows by several names. A safetensors file stores it under
// one of them. `safetensors.torch.save_model` maps each of the others to that one in the metadata.

#ifndef TFCKPT_CHECKPOINT_TIES_H_
#define TFCKPT_CHECKPOINT_TIES_H_

#include <cstddef>
#include <map>
#include <string>

#include "checkpoint/checkpoint.h"

namespace tfckpt::internal {

// From each such other name to its tensor.
std::map<std::string, size_t> tied_names(const Checkpoint& checkpoint);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_TIES_H_
