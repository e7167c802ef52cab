#include "train/bound_step.h"

#include <vector>

#include "base/format_text.h"
#include "tensor/views.h"
#include "tfckpt/cast.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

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
    return absl::InvalidArgumentError(format_text(
        "\"global_step\" is %s%s, but must be an int32 or int64 scalar that can be changed",
        view.read_only ? "const " : "", describe_type(view.dtype, view.shape)));
  }
  return std::nullopt;
}

int64_t BoundStep::get() const {
  int64_t step = 0;
  // Widening cannot fail.
  cast_elements(view_.dtype, view_.data, DType::kInt64, &step, 1).IgnoreError();
  return step;
}

absl::Status BoundStep::set(int64_t step) const {
  if (cast_elements(DType::kInt64, &step, view_.dtype, view_.data, 1).ok()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      format_text("step %d does not fit in the int32 \"global_step\"; bind an int64", step));
}

}  // namespace tfckpt::internal
