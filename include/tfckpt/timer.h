// When a hook is due.

#ifndef TFCKPT_TIMER_H_
#define TFCKPT_TIMER_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "tfckpt/export.h"
#include "tfckpt/run_context.h"

namespace tfckpt {

// Whichever comes first. 0 leaves one out, so the default is never.
struct Interval {
  int64_t steps = 0;
  double secs = 0;
};

// An interval of steps alone.
constexpr Interval every_steps(int64_t steps) { return {steps, 0}; }
// An interval of seconds alone.
constexpr Interval every_secs(double secs) { return {0, secs}; }

// Remembers the step and time of its last mark. It reads the run's clock only if
// it has to.
class TFCKPT_API SecondOrStepTimer {
 public:
  struct Elapsed {
    double secs;
    int64_t steps;
  };

  explicit SecondOrStepTimer(Interval interval) : interval_(interval) {}

  // InvalidArgument if the interval is negative or not a number.
  absl::Status status() const;

  // True before the first mark, and never for the marked step. Otherwise true
  // once the seconds have passed, or a multiple of the steps has been reached
  // (with relative schedules: that many steps have passed).
  bool should_trigger_for_step(const RunContext& run, int64_t step) const;

  // Marks, and returns what has passed since the mark before, if there was one.
  std::optional<Elapsed> update_last_triggered_step(const RunContext& run, int64_t step);

  std::optional<int64_t> last_triggered_step() const { return step_; }
  void reset() { step_.reset(); }

 private:
  Interval interval_;
  std::optional<int64_t> step_;
  double time_ = 0;
};

}  // namespace tfckpt

#endif  // TFCKPT_TIMER_H_
