// The small monitors of tf.contrib.learn. They are hooks that run on the chief only.

#ifndef TFCKPT_MONITORS_H_
#define TFCKPT_MONITORS_H_

#include <cstdint>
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

// A base for hooks that act now and then: in the first `first_n_steps` steps,
// every `every_n_steps`, and in the run's last step if that is known. If you
// override one of Hook's methods too, call this class's.
class TFCKPT_API EveryN : public Hook {
 public:
  explicit EveryN(int64_t every_n_steps = 100, int64_t first_n_steps = 1);

  virtual absl::Status every_n_step_begin(Step& /*step*/) { return absl::OkStatus(); }
  virtual absl::Status every_n_step_end(Step& /*step*/) { return absl::OkStatus(); }
  // Also called when the run ends, for a final step that was not active.
  virtual absl::Status every_n_post_step(Step& /*step*/) { return absl::OkStatus(); }

  bool chief_only() const override { return true; }
  absl::Status after_restore(RunContext& run) override;
  absl::Status step_begin(Step& step) override;
  absl::Status step_end(Step& step) override;
  absl::Status post_step(Step& step) override;
  absl::Status end(RunContext& run) override;

 private:
  SecondOrStepTimer timer_;
  int64_t first_n_steps_;
  bool active_ = false;
};

// Logs "Step 100: loss = 0.25, accuracy = 0.9". The names are those of Step::value.
class TFCKPT_API PrintTensor : public EveryN {
 public:
  explicit PrintTensor(std::vector<std::string> names, int64_t every_n = 100, int64_t first_n = 1);

  absl::Status every_n_step_begin(Step& step) override;
  absl::Status every_n_step_end(Step& step) override;

 private:
  std::vector<std::string> names_;
};

// As SummarySaverHook, on EveryN's schedule.
class TFCKPT_API SummarySaver : public EveryN {
 public:
  explicit SummarySaver(int64_t save_steps = 100,
                        std::optional<SummaryWriter> writer = std::nullopt);

  absl::Status after_restore(RunContext& run) override;
  absl::Status every_n_step_begin(Step& step) override;
  absl::Status every_n_step_end(Step& step) override;
  absl::Status end(RunContext& run) override;

 private:
  std::optional<SummaryWriter> writer_;
};

// Keeps copies of a variable, or of a value that the body reports.
class TFCKPT_API CaptureVariable : public EveryN {
 public:
  explicit CaptureVariable(std::string name, int64_t every_n = 100, int64_t first_n = 1);

  // By step.
  const std::map<int64_t, Tensor>& values() const { return values_; }

  absl::Status every_n_step_begin(Step& step) override;
  absl::Status every_n_step_end(Step& step) override;

 private:
  std::string name_;
  std::map<int64_t, Tensor> values_;
};

// A PrintTensor of `loss` unless that is empty, then a SummarySaver unless
// `save_summary_steps` is 0.
TFCKPT_API Hooks get_default_monitors(const std::string& loss = "loss",
                                      int64_t save_summary_steps = 100,
                                      std::optional<SummaryWriter> writer = std::nullopt);

}  // namespace tfckpt

#endif  // TFCKPT_MONITORS_H_
