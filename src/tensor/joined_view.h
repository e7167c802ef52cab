// Presents the slices of a tensor as the whole of it, without a second copy.

#ifndef TFCKPT_TENSOR_JOINED_VIEW_H_
#define TFCKPT_TENSOR_JOINED_VIEW_H_

#include <vector>

#include "absl/status/statusor.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// Takes views of one tensor of a fixed-size dtype, each with a box, and gives one that can be read.
// InvalidArgument unless they cover it exactly.
absl::StatusOr<TensorView> joined_view(std::vector<TensorView> slices);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_JOINED_VIEW_H_
