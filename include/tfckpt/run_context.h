// The training run, as a hook sees it.

#ifndef TFCKPT_RUN_CONTEXT_H_
#define TFCKPT_RUN_CONTEXT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "tfckpt/export.h"

namespace tfckpt {

class ProcessGroup;
class Saver;
class Step;
class SummaryWriter;
class Variables;
struct SaverOptions;

namespace internal {
struct RunState;
}  // namespace internal

// Why a run stops. Of several reasons the one listed last counts, so a job that
// is preempted in its last step has finished.
enum class StopReason {
  kNone,
  kSignal,      // See RunContext::stop_signal().
  kRequested,   // By request_stop(), as in early stopping.
  kEndOfInput,  // The body returned OutOfRange.
  kLastStep,
  kRejected,  // By reject_weights(), as for a NaN loss.
  kFailed,    // By an error or an exception.
};

// How urgently a hook asks for a save.
enum class SaveWhen {
  kIfIdle,  // After this step, unless a save is still in flight then.
  kNow,     // After this step, waiting for a save in flight.
};

// Belongs to a MonitoredSession or a HookList, and to its thread. In a group of
// ranks, whatever one rank requests takes effect on all, at the same step.
class TFCKPT_API RunContext {
 public:
  RunContext(const RunContext&) = delete;
  RunContext& operator=(const RunContext&) = delete;

  // The number of finished updates.
  int64_t global_step() const;
  // The checkpoint of its own that the run went on from; empty after a fresh start.
  const std::string& restored_prefix() const;
  bool resumed() const { return !restored_prefix().empty(); }
  // The step at which the run will stop, if that is known.
  std::optional<int64_t> last_step() const;
  // Makes it stop at `step`, if that is sooner.
  void limit_steps(int64_t step);

  // The open iteration, or the last one.
  Step& step();

  // Hook::begin may add a hook's state to these. Put it under kBookkeepingScope
  // and mark it optional, so that a run can gain or lose the hook.
  Variables& variables();
  // In Hook::begin, the options that the Saver will be opened with. Else null.
  SaverOptions* saver_options();
  // From Hook::after_restore on, these are null only if the run has none.
  Saver* saver();
  SummaryWriter* summary_writer();
  // Null for a single process. All ranks must make the same calls on it.
  ProcessGroup* group();
  bool is_chief() const;

  // Seconds on the run's monotonic clock.
  double now() const;
  // See LoopOptions::relative_schedules.
  bool relative_schedules() const;

  // Stops once the open step is done.
  void request_stop(std::string_view why = "a stop was requested");
  // The same, and the variables are not saved again.
  void reject_weights(std::string_view why);

  bool should_stop() const;
  StopReason stop_reason() const;
  const std::string& stop_message() const;
  // The stop signal that came, or 0.
  int stop_signal() const;

  // Does nothing if the run has no Saver, or this state is saved already.
  void request_save(SaveWhen when = SaveWhen::kNow);
  // Goes into SaveOptions::metrics if this step is saved.
  void record_metric(std::string_view name, double value);

  // Takes the result of a SummaryWriter call. An error is logged and kept for the
  // end of the run, or with LoopOptions::stop_on_summary_error stops it. Either way
  // the last step is still saved.
  void note_summary_status(const absl::Status& status);

 private:
  friend struct internal::RunState;
  explicit RunContext(internal::RunState& state) : state_(state) {}

  internal::RunState& state_;
};

}  // namespace tfckpt

#endif  // TFCKPT_RUN_CONTEXT_H_
