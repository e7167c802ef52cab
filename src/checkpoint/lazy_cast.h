// Converts a tensor on its way to a file, and warns of the numbers that this loses.

#ifndef TFCKPT_CHECKPOINT_LAZY_CAST_H_
#define TFCKPT_CHECKPOINT_LAZY_CAST_H_

#include "absl/status/status.h"
#include "checkpoint/lazy_tensor.h"
#include "tfckpt/dtype.h"

namespace tfckpt::internal {

// Makes `tensor` one of the dtype `to`, by the rules of cast_elements(), or from one complex dtype
// to the other. The warnings come when the last of it has been read. A variable that goes to a
// dtype with float32's range or more is not checked, so that the conversion costs next to nothing.
absl::Status cast_lazily(LazyTensor& tensor, DType to);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_LAZY_CAST_H_
