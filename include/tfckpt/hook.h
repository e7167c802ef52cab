// Code that a training loop calls. One class serves for TensorFlow's hooks, its
// monitors and its saver listeners.

#ifndef TFCKPT_HOOK_H_
#define TFCKPT_HOOK_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/export.h"
#include "tfckpt/run_context.h"
#include "tfckpt/saver.h"
#include "tfckpt/step.h"

namespace tfckpt {

// Every method is called on the training thread, over all hooks in order, also
// behind one that fails. An error or an exception stops the run and reaches its
// caller. The variables are then not saved again, unless it came from after_save.
//
// In a group of ranks a hook may make collective calls in after_restore,
// step_end, before_save and after_save, and in post_step of a completed step.
class TFCKPT_API Hook {
 public:
  virtual ~Hook() = default;

  // True to be left out on every process but the chief.
  virtual bool chief_only() const { return false; }

  // True if it decides when the run is saved, so that a MonitoredSession adds no schedule.
  // The last step is saved all the same.
  virtual bool schedules_saves() const { return false; }

  // Before the restore: the last chance to add variables.
  virtual absl::Status begin(RunContext& /*run*/) { return absl::OkStatus(); }
  // The variables have their first values. Repeated after a recovery.
  virtual absl::Status after_restore(RunContext& /*run*/) { return absl::OkStatus(); }

  // Only if the loop announces epochs.
  virtual absl::Status epoch_begin(RunContext& /*run*/, int64_t /*epoch*/) {
    return absl::OkStatus();
  }
  virtual absl::Status epoch_end(RunContext& /*run*/, int64_t /*epoch*/) {
    return absl::OkStatus();
  }

  // Before the body: request the values that you will want.
  virtual absl::Status step_begin(Step& /*step*/) { return absl::OkStatus(); }
  // After a body that completed: look at the values.
  virtual absl::Status step_end(Step& /*step*/) { return absl::OkStatus(); }
  // After every step_end, or after a failure. A save of this step follows it.
  virtual absl::Status post_step(Step& /*step*/) { return absl::OkStatus(); }

  // The variables are about to be saved. Rejecting the weights prevents that.
  virtual absl::Status before_save(RunContext& /*run*/) { return absl::OkStatus(); }
  // A save has committed. One in the background is announced some steps later,
  // and always before the next one begins.
  virtual absl::Status after_save(RunContext& /*run*/, const SaveReport& /*save*/) {
    return absl::OkStatus();
  }

  // After the last save, however the run ended; see RunContext::stop_reason().
  virtual absl::Status end(RunContext& /*run*/) { return absl::OkStatus(); }
};

using Hooks = std::vector<std::shared_ptr<Hook>>;

}  // namespace tfckpt

#endif  // TFCKPT_HOOK_H_
