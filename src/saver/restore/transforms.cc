// The transforms that come with the library.

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "tensor/views.h"
#include "tfckpt/restorer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::cat;
using internal::describe_type;
using Strides = std::vector<size_t>;

Strides row_major_strides(const Shape& shape) {
  Strides strides(shape.rank(), 1);
  for (size_t axis = shape.rank(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * static_cast<size_t>(shape[axis]);
  }
  return strides;
}

// Copies a block of elements between two layouts of one dtype.
struct BlockCopy {
  void run(size_t axis = 0, size_t from = 0, size_t to = 0) const {
    if (axis == extent.rank()) return copy_run(from, to, 1);
    const auto count = static_cast<size_t>(extent[axis]);
    if (axis + 1 == extent.rank() && in_strides[axis] == 1 && out_strides[axis] == 1) {
      return copy_run(from, to, count);
    }
    for (size_t i = 0; i < count; ++i) {
      run(axis + 1, from + i * in_strides[axis], to + i * out_strides[axis]);
    }
  }

  void copy_run(size_t from, size_t to, size_t count) const {
    if (holds_strings(in.dtype())) {
      std::copy_n(in.values<std::string>()->data() + from, count,
                  static_cast<std::string*>(out) + to);
    } else {
      std::memcpy(static_cast<uint8_t*>(out) + to * size, bytes + from * size, count * size);
    }
  }

  const Tensor& in;
  void* out;
  Shape extent;
  Strides in_strides;
  Strides out_strides;
  const uint8_t* bytes = in.bytes().data();
  size_t size = dtype_size(in.dtype());
};

void copy_block(const Tensor& in, const Strides& in_strides, const Shape& extent, void* out,
                const Shape& out_shape) {
  if (extent.num_elements() == 0) return;
  BlockCopy{in, out, extent, in_strides, row_major_strides(out_shape)}.run();
}

}  // namespace

Transform transpose(std::vector<int> axes) {
  return [axes = std::move(axes)](const Tensor& stored, const Tensor&) -> absl::StatusOr<Tensor> {
    std::vector<int> identity(stored.shape().rank());
    std::iota(identity.begin(), identity.end(), 0);
    const std::vector<int> order =
        axes.empty() ? std::vector<int>(identity.rbegin(), identity.rend()) : axes;
    if (!std::is_permutation(order.begin(), order.end(), identity.begin(), identity.end())) {
      return absl::InvalidArgumentError(cat("the axes ", Shape(order).to_string(),
                                            " do not reorder the stored shape ",
                                            stored.shape().to_string()));
    }
    const Strides stored_strides = row_major_strides(stored.shape());
    Shape shape;
    Strides strides;
    for (const int axis : order) {
      shape.push_back(stored.shape()[static_cast<size_t>(axis)]);
      strides.push_back(stored_strides[static_cast<size_t>(axis)]);
    }
    return Tensor::create(stored.dtype(), shape, [&](void* out) {
      copy_block(stored, strides, shape, out, shape);
      return absl::OkStatus();
    });
  };
}

Transform copy_overlap() {
  return [](const Tensor& stored, const Tensor& current) -> absl::StatusOr<Tensor> {
    const Shape& shape = current.shape();
    if (stored.dtype() != current.dtype() || stored.shape().rank() != shape.rank()) {
      return absl::InvalidArgumentError(
          cat("the stored ", describe_type(stored.dtype(), stored.shape()), " does not overlap ",
              describe_type(current.dtype(), shape)));
    }
    Shape overlap = shape;
    for (size_t axis = 0; axis < shape.rank(); ++axis) {
      overlap[axis] = std::min(shape[axis], stored.shape()[axis]);
    }
    return Tensor::create(current.dtype(), shape, [&](void* out) {
      copy_block(current, row_major_strides(shape), shape, out, shape);
      copy_block(stored, row_major_strides(stored.shape()), overlap, out, shape);
      return absl::OkStatus();
    });
  };
}

}  // namespace tfckpt
