// The transforms that come with the library, in the form in which a restore streams them.

#ifndef TFCKPT_SAVER_RESTORE_TRANSFORMS_H_
#define TFCKPT_SAVER_RESTORE_TRANSFORMS_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "tfckpt/restorer.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// Whether it came from copy_overlap().
bool is_copy_overlap(const Transform& transform);

// Whether it came from that or from transpose(), and so only moves the elements of such a variable.
bool can_stream(const Transform& transform, DType variable);

// Where a stored tensor's elements go in a variable.
struct Landing {
  // The part of the variable's view that gets a value, as a box of the reordered tensor; none if
  // no element does.
  std::optional<TensorView> part;
  // Axis i of the part is axis `order[i]` of the stored tensor.
  std::vector<int> order;
};

// For a tensor whose `axes` are reordered, if not null, and which then goes through a transform
// that can_stream(), if not null. InvalidArgument unless the result fits the view.
absl::StatusOr<Landing> plan_landing(const TensorInfo& stored, const std::vector<int>* axes,
                                     const Transform* transform, const TensorView& view);

// A view of the stored tensor's shape, whose elements go to their places in `part`: the landing's
// own, or a copy of that with other memory.
absl::StatusOr<TensorView> as_stored(const TensorView& part, const std::vector<int>& order);

// InvalidArgument unless what a transform gave has the view's dtype and shape.
absl::Status check_transformed(DType dtype, const Shape& shape, const TensorView& view);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_TRANSFORMS_H_
