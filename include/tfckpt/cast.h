// Conversion between dtypes.

#ifndef TFCKPT_CAST_H_
#define TFCKPT_CAST_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/tensor.h"

namespace tfckpt {

// Converts `count` elements from `in` to `out`, which must not overlap.
//
// Any real dtype (float, integer, quantized, bool) converts to a floating one,
// rounding to nearest even. Integers convert to one another,
// and OutOfRange names the first that does not fit. Any other pair of different
// dtypes is InvalidArgument, also when `count` is 0.
TFCKPT_API absl::Status cast_elements(DType from, const void* in, DType to, void* out,
                                      size_t count);

// `tensor` as another dtype, by the rules of cast_elements().
TFCKPT_API absl::StatusOr<Tensor> cast(const Tensor& tensor, DType to);

}  // namespace tfckpt

#endif  // TFCKPT_CAST_H_
