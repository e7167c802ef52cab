// Runs hooks in a loop of your own. MonitoredSession is built on this.

#ifndef TFCKPT_HOOK_LIST_H_
#define TFCKPT_HOOK_LIST_H_

#include <csignal>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/export.h"
#include "tfckpt/hook.h"
#include "tfckpt/process_group.h"
#include "tfckpt/restorer.h"
#include "tfckpt/run_context.h"
#include "tfckpt/saver.h"
#include "tfckpt/step.h"
#include "tfckpt/variables.h"

namespace tfckpt {

// What a HookList calls, and when it stops.
struct LoopOptions {
  Hooks hooks;

  // Stop once the global step has reached this.
  std::optional<int64_t> last_step;

  // On one of these the run finishes its step and stops. Another, over half a second later,
  // gets its default action. The handlers are in place from the restore to the end.
  std::vector<int> stop_signals = {SIGTERM, SIGINT};

  // Go on training while a checkpoint is written. The last save always waits.
  bool background_saves = true;

  // Count steps from a hook's last firing, as TensorFlow does, so that "every 5"
  // resumed at 7 means 12 and 17 rather than 10 and 15.
  bool relative_schedules = false;

  // Otherwise an error of the summary writer is logged, and returned at the end.
  bool stop_on_summary_error = false;

  // Only the chief writes and logs. In a group it is rank 0, whatever this says.
  bool is_chief = true;

  // The ranks that train together. They take every step together, share one
  // global step, and stop together.
  std::shared_ptr<ProcessGroup> group;

  // In seconds; std::chrono::steady_clock if empty.
  std::function<double()> monotonic_clock;
};

// Calls the hooks, and makes the saves that they request and the last one. An
// exception from a hook passes through once the others have had their turn. In a
// group, all calls but the epochs' are collective. Not thread-safe.
//
// As in TensorFlow, these are InvalidArgument and reach no hook: a second begin() or
// epoch_begin() before its end, and the end of a run, epoch or step that is not open.
// So is after_restore() without begin().
class TFCKPT_API HookList {
 public:
  // `variables` must outlive the run. Hooks bind their own state into it, so give each run a
  // set of its own that includes your model's, and use that set only while its hooks live.
  explicit HookList(Variables& variables, LoopOptions options = {});
  HookList(HookList&& other) noexcept;
  HookList& operator=(HookList&& other) noexcept;
  // Does not call end().
  ~HookList();

  // Hooks may add to `saver_options`, so open the Saver with them afterwards.
  absl::Status begin(SaverOptions* saver_options = nullptr);

  // Starts from what was restored. `saver` and `writer` must last until end().
  // This calls the writer's resume_after(). If you leave it out, the first step_begin()
  // calls it with neither, and nothing is saved. In a group, all ranks have a Saver or none.
  absl::Status after_restore(const RestoreReport& restored = {}, Saver* saver = nullptr,
                             SummaryWriter* writer = nullptr);

  absl::Status epoch_begin(int64_t epoch);
  absl::Status epoch_end(int64_t epoch);

  // Opens the iteration that is to produce `step`; report its values to step().
  // OutOfRange if another rank has ended its run.
  absl::Status step_begin(int64_t step);
  // The update is done. Give `reached` if the global step is not `step` after all.
  absl::Status step_end(int64_t step, std::optional<int64_t> reached = std::nullopt);
  // Closes the iteration and makes the save that is due. If the update failed,
  // leave out step_end() and pass its error; OutOfRange means that the input is
  // exhausted and nothing was updated, unless a call to tfckpt gave it. Returns
  // the run's failure, or a save's.
  absl::Status post_step(const absl::Status& outcome = absl::OkStatus());

  // Makes the last save, unless `outcome` is an error, the run has failed or a
  // step is open. Then ends the hooks and flushes the summaries. Returns the
  // errors that no earlier call returned.
  absl::Status end(const absl::Status& outcome = absl::OkStatus());

  bool should_stop() const { return context().should_stop(); }
  Step& step() { return context().step(); }
  RunContext& context();
  const RunContext& context() const;

 private:
  std::unique_ptr<internal::RunState> state_;
};

}  // namespace tfckpt

#endif  // TFCKPT_HOOK_LIST_H_
