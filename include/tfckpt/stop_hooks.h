// Hooks that end a run.

#ifndef TFCKPT_STOP_HOOKS_H_
#define TFCKPT_STOP_HOOKS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/export.h"
#include "tfckpt/hook.h"

namespace tfckpt {

// A run that is at its limit when it starts does no step.
class TFCKPT_API StopAtStepHook : public Hook {
 public:
  // Stops once the global step has reached `step`.
  static std::shared_ptr<StopAtStepHook> last_step(int64_t step);
  // Stops `count` steps after the one that the run starts from.
  static std::shared_ptr<StopAtStepHook> num_steps(int64_t count);

  absl::Status begin(RunContext& run) override;
  absl::Status after_restore(RunContext& run) override;

 private:
  StopAtStepHook(int64_t limit, bool from_start) : limit_(limit), from_start_(from_start) {}

  int64_t limit_;
  bool from_start_;
  std::optional<int64_t> start_;
};

// For NanTensorHook.
struct NanTensorOptions {
  // On NaN the run fails with Internal. Otherwise it warns, and stops as kRejected.
  bool fail_on_nan_loss = true;
  // A loss shows only the weights of the step before. So the floating-point variables are also
  // read through before each save, apart from frozen ones and those that held a NaN at the start.
  bool check_variables = true;
};

// Keeps weights that have diverged out of the checkpoints. Infinity passes.
class TFCKPT_API NanTensorHook : public Hook {
 public:
  // Checks the value called `loss` at every step.
  explicit NanTensorHook(std::string loss = "loss", NanTensorOptions options = {});

  absl::Status after_restore(RunContext& run) override;
  absl::Status step_begin(Step& step) override;
  absl::Status step_end(Step& step) override;
  absl::Status before_save(RunContext& run) override;

 private:
  absl::Status reject(RunContext& run, const std::string& why) const;

  std::string loss_;
  NanTensorOptions options_;
  bool warned_ = false;
  std::vector<std::string> exempt_;
};

}  // namespace tfckpt

#endif  // TFCKPT_STOP_HOOKS_H_
