// Restores one float type into another without a second copy.

#ifndef TFCKPT_SAVER_RESTORE_CASTING_VIEW_H_
#define TFCKPT_SAVER_RESTORE_CASTING_VIEW_H_

#include "tfckpt/source.h"

namespace tfckpt::internal {

// A view of dtype `stored`, for writing only, that converts what it is given into `target`.
TensorView casting_view(const TensorView& target, DType stored);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_CASTING_VIEW_H_
