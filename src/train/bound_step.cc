#include "train/bound_step.h"

#include <cstring>
#include <limits>
#include <vector>

#include "absl/strings/str_format.h"
#include "tensor/views.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

template <typename Integer>
int64_t load_step(const TensorView& view) {
  Integer step = 0;
  std::memcpy(&step, view.data, sizeof step);
  return step;
}

template <typename Integer>
absl::Status store_step(const TensorView& view, Integer step) {
  std::memcpy(view.data, &step, sizeof step);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<BoundStep>> BoundStep::find(const Variables& variables) {
  TFCKPT_ASSIGN_OR_RETURN(std::vector<TensorView> views, variables.views());
  for (TensorView& view : views) {
    if (!is_step_name(view.name)) continue;
    // A kept view of a device's memory would not wait for the work that came after it was made.
    if (view.copier) {
      return absl::InvalidArgumentError(
          "\"global_step\" must be in host memory, since the session reads it at every step");
    }
    if (is_step_type(view.dtype, view.shape) && !view.read_only) return BoundStep(std::move(view));
    return absl::InvalidArgumentError(absl::StrFormat(
        "\"global_step\" is %s%s, but must be an int32 or int64 scalar that can be changed",
        view.read_only ? "const " : "", describe_type(view.dtype, view.shape)));
  }
  return std::nullopt;
}

int64_t BoundStep::get() const {
  return view_.dtype == DType::kInt32 ? load_step<int32_t>(view_) : load_step<int64_t>(view_);
}

absl::Status BoundStep::set(int64_t step) const {
  if (view_.dtype == DType::kInt64) return store_step(view_, step);
  if (step <= std::numeric_limits<int32_t>::max()) {
    return store_step(view_, static_cast<int32_t>(step));
  }
  return absl::FailedPreconditionError(
      absl::StrFormat("step %d does not fit in the int32 \"global_step\"; bind an int64", step));
}

}  // namespace tfckpt::internal
