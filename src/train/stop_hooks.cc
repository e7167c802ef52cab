#include "tfckpt/stop_hooks.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/format_text.h"
#include "base/text.h"
#include "checkpoint/reserved_names.h"
#include "tensor/nan_scan.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

absl::StatusOr<std::vector<std::string>> variables_with_nan(const Variables& variables) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<TensorView> views, variables.views());
  std::vector<std::string> names;
  for (const TensorView& view : views) {
    if (view.frozen || internal::in_bookkeeping_scope(view.name)) continue;
    TFCKPT_ASSIGN_OR_RETURN(const bool found, internal::view_holds_nan(view));
    if (found) names.push_back(view.name);
  }
  return names;
}

}  // namespace

std::shared_ptr<StopAtStepHook> StopAtStepHook::last_step(int64_t step) {
  return std::make_shared<StopAtStepHook>(StopAtStepHook(step, false));
}

std::shared_ptr<StopAtStepHook> StopAtStepHook::num_steps(int64_t count) {
  return std::make_shared<StopAtStepHook>(StopAtStepHook(count, true));
}

absl::Status StopAtStepHook::begin(RunContext& /*run*/) {
  start_.reset();
  if (limit_ >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the limit of a StopAtStepHook is ", limit_, ", but must be 0 or more"));
}

absl::Status StopAtStepHook::after_restore(RunContext& run) {
  if (!start_) start_ = from_start_ ? std::max<int64_t>(run.global_step(), 0) : 0;
  run.limit_steps(*start_ + std::min(limit_, std::numeric_limits<int64_t>::max() - *start_));
  return absl::OkStatus();
}

NanTensorHook::NanTensorHook(std::string loss, NanTensorOptions options)
    : loss_(std::move(loss)), options_(options) {}

absl::Status NanTensorHook::after_restore(RunContext& run) {
  if (!options_.check_variables || !run.saver()) return absl::OkStatus();
  TFCKPT_ASSIGN_OR_RETURN(exempt_, variables_with_nan(run.variables()));
  return absl::OkStatus();
}

absl::Status NanTensorHook::step_begin(Step& step) {
  step.request(loss_);
  return absl::OkStatus();
}

absl::Status NanTensorHook::step_end(Step& step) {
  bool nan = false;
  if (const std::optional<double> loss = step.find_scalar(loss_)) {
    nan = std::isnan(*loss);
  } else if (const absl::StatusOr<Tensor> tensor = step.value(loss_); tensor.ok()) {
    TFCKPT_ASSIGN_OR_RETURN(nan, internal::view_holds_nan(internal::view_of(loss_, *tensor)));
  } else if (!absl::IsNotFound(tensor.status())) {
    return tensor.status();
  } else if (!std::exchange(warned_, true)) {
    internal::warn("NanTensorHook has nothing to check: ", tensor.status().message());
  }
  if (!nan) return absl::OkStatus();
  return reject(step.run(), internal::format_text("NaN loss during training. %s is NaN at step %d",
                                                  internal::quote(loss_), step.number()));
}

absl::Status NanTensorHook::before_save(RunContext& run) {
  if (!options_.check_variables) return absl::OkStatus();
  TFCKPT_ASSIGN_OR_RETURN(const auto names, variables_with_nan(run.variables()));
  for (const std::string& name : names) {
    if (std::count(exempt_.begin(), exempt_.end(), name) != 0) continue;
    return reject(run, internal::format_text("the variable %s holds a NaN at step %d",
                                             internal::quote(name), run.global_step()));
  }
  return absl::OkStatus();
}

absl::Status NanTensorHook::reject(RunContext& run, const std::string& why) const {
  const std::string message = why + ", which is not saved";
  if (options_.fail_on_nan_loss) return absl::InternalError(message);
  internal::warn(message);
  run.reject_weights(message);
  return absl::OkStatus();
}

}  // namespace tfckpt
