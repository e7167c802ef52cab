// Tells an optimizer's state from a model's, by name.

#ifndef TFCKPT_CLI_REWRITE_OPTIMIZER_STATE_H_
#define TFCKPT_CLI_REWRITE_OPTIMIZER_STATE_H_

#include <vector>

#include "cli/tensor_list.h"

namespace tfckpt::cli {

// Whether each tensor is a slot, counter or hyperparameter of an optimizer. Moving averages of
// the weights and the global step are not.
std::vector<bool> optimizer_state(const std::vector<LazyTensor>& tensors);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_OPTIMIZER_STATE_H_
