// Sizes and checks of tensor views.

#ifndef TFCKPT_TENSOR_VIEWS_H_
#define TFCKPT_TENSOR_VIEWS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "tfckpt/source.h"
#include "tfckpt/tensor.h"

namespace tfckpt::internal {

inline constexpr size_t kMaxNameBytes = size_t{64} << 10;

// The bytes of a tensor of a fixed-size dtype; none if the shape is not valid or
// the product passes 2^63.
std::optional<uint64_t> checked_byte_size(DType dtype, const Shape& shape);

// InvalidArgument, naming the tensor, unless its name, dtype, shape, box and
// memory make sense.
absl::Status check_view(const TensorView& view);

// For a view that passed check_view(): how many elements it holds, and their
// bytes, which are 0 for strings.
inline size_t element_count(const TensorView& view) {
  return static_cast<size_t>(view.held_shape().num_elements());
}
inline uint64_t byte_size(const TensorView& view) {
  return element_count(view) * dtype_size(view.dtype);
}

// The part of its tensor that a view holds.
inline Box held_box(const TensorView& view) {
  return view.box ? *view.box : Box::whole(view.shape);
}

// Copies `count` elements of any dtype. Strings are assigned to those at `to`.
void copy_elements(DType dtype, const void* from, void* to, size_t count);

// A read-only view that keeps the tensor's elements alive.
TensorView view_of(std::string name, const Tensor& tensor);

// The reverse of copy_from_view(), for equal dtypes and shapes.
absl::Status copy_to_view(const Tensor& tensor, const TensorView& view);

// Stores whole elements of a fixed-size dtype, `offset` bytes into what the view holds.
absl::Status store_in_view(const TensorView& view, uint64_t offset,
                           absl::Span<const uint8_t> bytes);

// The reverse.
absl::Status load_from_view(const TensorView& view, uint64_t offset, absl::Span<uint8_t> out);

inline bool is_step_type(DType dtype, const Shape& shape) {
  return (dtype == DType::kInt32 || dtype == DType::kInt64) && shape.empty();
}

// "float32 [784, 10]".
std::string describe_type(DType dtype, const Shape& shape);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_VIEWS_H_
