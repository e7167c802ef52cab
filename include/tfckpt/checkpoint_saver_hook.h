// The hook that decides when a run is saved.

#ifndef TFCKPT_CHECKPOINT_SAVER_HOOK_H_
#define TFCKPT_CHECKPOINT_SAVER_HOOK_H_

#include <memory>

#include "absl/status/status.h"
#include "tfckpt/export.h"
#include "tfckpt/hook.h"
#include "tfckpt/timer.h"

namespace tfckpt {

// For CheckpointSaverHook.
struct CheckpointSaverOptions {
  // They get begin, before_save, after_save and end. So does every hook of the run, and one
  // that is in both lists gets them twice.
  Hooks listeners;
  // Drop a save that is due by steps while another is in flight, rather than wait.
  bool skip_when_busy = false;
};

// Saves with the run's Saver: a fresh run's step 0, at each interval, and the
// last step. A save that is due by seconds is put off while another is in flight.
class TFCKPT_API CheckpointSaverHook : public Hook {
 public:
  explicit CheckpointSaverHook(Interval interval, CheckpointSaverOptions options = {});
  // Follows SaverOptions::schedule instead, as Saver::save_if_due does. The chief decides.
  static std::shared_ptr<CheckpointSaverHook> when_due(CheckpointSaverOptions options = {});

  bool schedules_saves() const override { return true; }
  absl::Status begin(RunContext& run) override;
  absl::Status after_restore(RunContext& run) override;
  absl::Status post_step(Step& step) override;
  absl::Status before_save(RunContext& run) override;
  absl::Status after_save(RunContext& run, const SaveReport& save) override;
  absl::Status end(RunContext& run) override;

 private:
  SecondOrStepTimer by_steps_;
  SecondOrStepTimer by_secs_;
  CheckpointSaverOptions options_;
  bool follows_schedule_ = false;
};

}  // namespace tfckpt

#endif  // TFCKPT_CHECKPOINT_SAVER_HOOK_H_
