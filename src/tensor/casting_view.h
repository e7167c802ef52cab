// Presents a tensor as another dtype, without a second copy.

#ifndef TFCKPT_TENSOR_CASTING_VIEW_H_
#define TFCKPT_TENSOR_CASTING_VIEW_H_

#include "tfckpt/source.h"

namespace tfckpt::internal {

// The same elements as `dtype`. They are converted by cast_elements() as they are read or written,
// which fails if it cannot convert in that direction. Rearrange a view first and cast it last.
TensorView casting_view(const TensorView& view, DType dtype);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_CASTING_VIEW_H_
