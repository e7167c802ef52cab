// Tells an optimizer's state from a model's, by name.

#ifndef TFCKPT_CLI_REWRITE_OPTIMIZER_STATE_H_
#define TFCKPT_CLI_REWRITE_OPTIMIZER_STATE_H_

#include <set>
#include <string>
#include <vector>

#include "cli/tensor_list.h"

namespace tfckpt::cli {

// The names of the slots, counters and hyperparameters of optimizers. Moving averages of
// the weights and the global step are not among them.
std::set<std::string> optimizer_state(const std::vector<LazyTensor>& tensors);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_OPTIMIZER_STATE_H_
