// Hooks that report how a run is going. They run on the chief only.

#ifndef TFCKPT_LOGGING_HOOKS_H_
#define TFCKPT_LOGGING_HOOKS_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/export.h"
#include "tfckpt/hook.h"
#include "tfckpt/summary_writer.h"
#include "tfckpt/tensor.h"
#include "tfckpt/timer.h"

namespace tfckpt {

// Logs the rate of steps, and writes it as the scalar `global_step/sec`.
class TFCKPT_API StepCounterHook : public Hook {
 public:
  explicit StepCounterHook(Interval interval = every_steps(100)) : timer_(interval) {}

  bool chief_only() const override { return true; }
  absl::Status after_restore(RunContext& run) override;
  absl::Status step_end(Step& step) override;

 private:
  SecondOrStepTimer timer_;
  bool warned_ = false;
};

// For LoggingTensorHook.
struct LoggingTensorOptions {
  // Log once more when the run ends: the last step's values, as far as it
  // reported them, and the variables as they are then.
  bool at_end = false;
  // Makes the whole line.
  std::function<std::string(const std::map<std::string, Tensor>& values)> formatter;
};

// Logs "loss = 0.25, rate = 0.1 (5.000 sec)" after the first iteration and then
// at each interval. The names are those of Step::value.
class TFCKPT_API LoggingTensorHook : public Hook {
 public:
  LoggingTensorHook(std::vector<std::string> names, Interval interval,
                    LoggingTensorOptions options = {});

  bool chief_only() const override { return true; }
  absl::Status after_restore(RunContext& run) override;
  absl::Status step_begin(Step& step) override;
  absl::Status step_end(Step& step) override;
  absl::Status end(RunContext& run) override;

 private:
  absl::Status log(Step& step, bool skip_missing);

  std::vector<std::string> names_;
  SecondOrStepTimer timer_;
  LoggingTensorOptions options_;
  bool due_ = false;
};

// Writes what the body reports to TensorBoard, at step 1 and at each interval.
class TFCKPT_API SummarySaverHook : public Hook {
 public:
  // With no `writer` it uses the run's, and it is an error if there is none.
  explicit SummarySaverHook(Interval interval, std::optional<SummaryWriter> writer = std::nullopt);

  bool chief_only() const override { return true; }
  absl::Status after_restore(RunContext& run) override;
  absl::Status step_begin(Step& step) override;
  absl::Status step_end(Step& step) override;
  absl::Status end(RunContext& run) override;

 private:
  SecondOrStepTimer timer_;
  std::optional<SummaryWriter> writer_;
  bool due_ = false;
};

// For ProgressBarHook.
struct ProgressBarOptions {
  Interval interval = every_secs(10);
  // Values to show beside the bar, where the step reports them.
  std::vector<std::string> scalars;
  // Redraw one line on this stream, such as &std::cerr, instead of logging lines.
  std::ostream* terminal = nullptr;
};

// Shows the rate, the time left and the last save:
//
//   [=========>          ] 450/1000, 12.3 steps/s, 0:45 left, saved 400 (0:04 ago)
class TFCKPT_API ProgressBarHook : public Hook {
 public:
  explicit ProgressBarHook(ProgressBarOptions options = {});

  bool chief_only() const override { return true; }
  absl::Status after_restore(RunContext& run) override;
  absl::Status step_begin(Step& step) override;
  absl::Status step_end(Step& step) override;
  absl::Status after_save(RunContext& run, const SaveReport& save) override;
  absl::Status end(RunContext& run) override;

 private:
  void draw(RunContext& run);

  ProgressBarOptions options_;
  SecondOrStepTimer timer_;
  bool due_ = false;
  std::optional<double> rate_;
  std::optional<int64_t> saved_step_;
  double saved_time_ = 0;
};

}  // namespace tfckpt

#endif  // TFCKPT_LOGGING_HOOKS_H_
