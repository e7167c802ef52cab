// Looks for NaN among the elements of a tensor.

#ifndef TFCKPT_TRAIN_NAN_SCAN_H_
#define TFCKPT_TRAIN_NAN_SCAN_H_

#include "absl/status/statusor.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// Reads a floating-point view through, in bounded memory. False for other dtypes.
absl::StatusOr<bool> view_holds_nan(const TensorView& view);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_NAN_SCAN_H_
