#include "tfckpt/timer.h"

#include "base/format_text.h"
#include "base/out_of_memory.h"

namespace tfckpt {

absl::Status SecondOrStepTimer::status() const try {
  if (interval_.steps >= 0 && interval_.secs >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(internal::format_text(
      "an interval is %d steps or %g seconds; each must be positive, or 0 for never",
      interval_.steps, interval_.secs));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

bool SecondOrStepTimer::should_trigger_for_step(const RunContext& run, int64_t step) const {
  if (!step_) return interval_.steps > 0 || interval_.secs > 0;
  if (step == *step_) return false;
  if (const int64_t n = interval_.steps; n > 0) {
    const int64_t from = run.relative_schedules() ? *step_ : *step_ - *step_ % n;
    if (step - from >= n) return true;
  }
  return interval_.secs > 0 && run.now() >= time_ + interval_.secs;
}

std::optional<SecondOrStepTimer::Elapsed> SecondOrStepTimer::update_last_triggered_step(
    const RunContext& run, int64_t step) {
  const double now = run.now();
  std::optional<Elapsed> elapsed;
  if (step_) elapsed = Elapsed{now - time_, step - *step_};
  step_ = step;
  time_ = now;
  return elapsed;
}

}  // namespace tfckpt
