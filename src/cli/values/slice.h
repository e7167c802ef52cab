// NumPy's basic indexing.

#ifndef TFCKPT_CLI_VALUES_SLICE_H_
#define TFCKPT_CLI_VALUES_SLICE_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/tensor_list.h"

namespace tfckpt::cli {

// The part of `tensor` that an index such as "2, :10, ..., ::2" names, with or without
// brackets. Steps are positive. Reading the part reads the whole, so that it is verified.
absl::StatusOr<LazyTensor> slice_tensor(const LazyTensor& tensor, const std::string& index);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_VALUES_SLICE_H_
