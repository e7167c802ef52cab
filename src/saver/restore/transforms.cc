#include "saver/restore/transforms.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "tensor/boxes.h"
#include "tensor/rearranged_view.h"
#include "tensor/views.h"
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

absl::StatusOr<Tensor> transposed(const Tensor& stored, const std::vector<int>& axes) {
  TFCKPT_ASSIGN_OR_RETURN(const auto order, internal::axis_order(axes, stored.shape()));
  const Strides stored_strides = row_major_strides(stored.shape());
  const Shape shape = internal::reordered(stored.shape(), order);
  Strides strides;
  for (const int axis : order) strides.push_back(stored_strides[static_cast<size_t>(axis)]);
  return Tensor::create(stored.dtype(), shape, [&](void* out) {
    copy_block(stored, strides, shape, out, shape);
    return absl::OkStatus();
  });
}

absl::StatusOr<Shape> overlap_of(const TensorInfo& stored, const TensorInfo& current) {
  if (stored.dtype != current.dtype || stored.shape.rank() != current.shape.rank()) {
    return absl::InvalidArgumentError(cat("the stored ", describe_type(stored.dtype, stored.shape),
                                          " does not overlap ",
                                          describe_type(current.dtype, current.shape)));
  }
  Shape overlap;
  for (size_t axis = 0; axis < stored.shape.rank(); ++axis) {
    overlap.push_back(std::min(current.shape[axis], stored.shape[axis]));
  }
  return overlap;
}

absl::StatusOr<Tensor> overlaid(const Tensor& stored, const Tensor& current) {
  const Shape& shape = current.shape();
  TFCKPT_ASSIGN_OR_RETURN(const Shape overlap,
                          overlap_of({stored.dtype(), stored.shape()}, {current.dtype(), shape}));
  return Tensor::create(current.dtype(), shape, [&](void* out) {
    copy_block(current, row_major_strides(shape), shape, out, shape);
    copy_block(stored, row_major_strides(stored.shape()), overlap, out, shape);
    return absl::OkStatus();
  });
}

}  // namespace

// transpose() or copy_overlap(), which a restore recognises and streams.
struct internal::BuiltInTransform {
  absl::StatusOr<Tensor> operator()(const Tensor& stored, const Tensor& current) const {
    return axes ? transposed(stored, *axes) : overlaid(stored, current);
  }

  // Those of transpose(), and none for copy_overlap().
  std::optional<std::vector<int>> axes;
};

Transform transpose(std::vector<int> axes) { return internal::BuiltInTransform{std::move(axes)}; }

Transform copy_overlap() { return internal::BuiltInTransform(); }

namespace internal {

bool is_copy_overlap(const Transform& transform) {
  const BuiltInTransform* const built_in = transform.target<BuiltInTransform>();
  return built_in != nullptr && !built_in->axes;
}

bool can_stream(const Transform& transform, DType variable) {
  return !holds_strings(variable) && transform.target<BuiltInTransform>() != nullptr;
}

absl::StatusOr<Landing> plan_landing(const TensorInfo& stored, const std::vector<int>* axes,
                                     const Transform* transform, const TensorView& view) {
  Landing landing{view, std::vector<int>(stored.shape.rank())};
  std::iota(landing.order.begin(), landing.order.end(), 0);
  if (axes != nullptr) {
    TFCKPT_ASSIGN_OR_RETURN(landing.order, axis_order(*axes, stored.shape));
  }
  const BuiltInTransform* const again = transform ? transform->target<BuiltInTransform>() : nullptr;
  if (again != nullptr && again->axes) {
    TFCKPT_ASSIGN_OR_RETURN(std::vector<int> order, axis_order(*again->axes, stored.shape));
    for (int& axis : order) axis = landing.order[static_cast<size_t>(axis)];
    landing.order = std::move(order);
  }
  const Shape shape = reordered(stored.shape, landing.order);
  if (transform == nullptr || !is_copy_overlap(*transform)) {
    TFCKPT_RETURN_IF_ERROR(check_transformed(stored.dtype, shape, view));
    return landing;
  }

  TFCKPT_ASSIGN_OR_RETURN(const Shape overlap,
                          overlap_of({stored.dtype, shape}, {view.dtype, view.shape}));
  landing.part.reset();
  if (const std::optional<Box> box = intersect(held_box(view), Box::whole(overlap))) {
    TFCKPT_ASSIGN_OR_RETURN(landing.part, window_view(view, *box));
    landing.part->shape = shape;
  }
  return landing;
}

absl::StatusOr<TensorView> as_stored(const TensorView& part, const std::vector<int>& order) {
  TFCKPT_ASSIGN_OR_RETURN(TensorView view, transposed_view(part, inverse_order(order)));
  if (view.held_shape() == view.shape) view.box.reset();
  return view;
}

absl::Status check_transformed(DType dtype, const Shape& shape, const TensorView& view) {
  if (dtype == view.dtype && shape == view.shape) return absl::OkStatus();
  return absl::InvalidArgumentError(cat("it is ", describe_type(view.dtype, view.shape),
                                        " but its transform gave ", describe_type(dtype, shape)));
}

}  // namespace internal
}  // namespace tfckpt
