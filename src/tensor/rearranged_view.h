// Presents a tensor with its axes reordered, or a part of it, without a second copy.
//
// The results can be read and written, whether the view is plain memory, strided or behind a
// Copier. They are for one transfer, which moves each of their elements once: what is written
// through a Copier may be held back until its neighbours have been written too.

#ifndef TFCKPT_TENSOR_REARRANGED_VIEW_H_
#define TFCKPT_TENSOR_REARRANGED_VIEW_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/shape.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// `axes`, or if there are none, the axes of `shape` from last to first. InvalidArgument unless
// that names each axis once.
absl::StatusOr<std::vector<int>> axis_order(absl::Span<const int> axes, const Shape& shape);

// The order that undoes `order`.
std::vector<int> inverse_order(absl::Span<const int> order);

// Axis i of the result is axis `order[i]` of `shape`.
Shape reordered(const Shape& shape, absl::Span<const int> order);
inline Box reordered(const Box& box, absl::Span<const int> order) {
  return {reordered(box.start, order), reordered(box.shape, order)};
}

// Axis i of the result, and of its box, is axis `axes[i]` of the view; see axis_order().
// InvalidArgument for strings that would have to move.
absl::StatusOr<TensorView> transposed_view(const TensorView& view, absl::Span<const int> axes = {});

// A view that holds only `box`, which lies within what `view` holds. Strings are refused likewise.
absl::StatusOr<TensorView> window_view(const TensorView& view, const Box& box);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_REARRANGED_VIEW_H_
