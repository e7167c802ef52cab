// The element-wise mean of tensors.

#ifndef TFCKPT_CLI_VALUES_MEAN_H_
#define TFCKPT_CLI_VALUES_MEAN_H_

#include <vector>

#include "cli/tensor_list.h"

namespace tfckpt::cli {

// Takes one or more tensors of one shape and one real or complex floating dtype, which
// the result has too. The sum is kept in a wider type than theirs.
LazyTensor mean_of(std::vector<LazyTensor> tensors);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_VALUES_MEAN_H_
