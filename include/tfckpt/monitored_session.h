// A training loop that resumes, saves, logs and stops cleanly. You write one step.

#ifndef TFCKPT_MONITORED_SESSION_H_
#define TFCKPT_MONITORED_SESSION_H_

#include <csignal>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export.h"
#include "tfckpt/graph.h"
#include "tfckpt/hook.h"
#include "tfckpt/hook_list.h"
#include "tfckpt/restorer.h"
#include "tfckpt/run_context.h"
#include "tfckpt/saver.h"
#include "tfckpt/step.h"
#include "tfckpt/summary_writer.h"
#include "tfckpt/variables.h"

namespace tfckpt {

// What a MonitoredSession saves, logs and calls, and when it stops.
struct SessionOptions {
  // Checkpoints are "<checkpoint_dir>/<checkpoint_basename>-<step>". With no
  // directory nothing is restored or saved.
  std::string checkpoint_dir;
  std::string checkpoint_basename = "model.ckpt";

  // Every 600 s if neither is set, and whichever comes first if both are. With 0
  // only the first and the last step are saved. A CheckpointSaverHook among the
  // hooks takes the place of both. So does a `saver.schedule` with any field changed, and
  // setting one of these as well is InvalidArgument.
  std::optional<int64_t> save_checkpoint_steps;
  std::optional<double> save_checkpoint_secs;

  // Where the event files go, if not in `checkpoint_dir`.
  std::string summary_dir;
  // Every 100 steps if neither is set; 0 for never.
  std::optional<int64_t> save_summaries_steps;
  std::optional<double> save_summaries_secs;
  // How often `global_step/sec` is logged and written; 0 for never.
  int64_t log_step_count_steps = 100;
  // For TensorBoard; drawn from the variables' scopes if unset.
  std::optional<Graph> graph;

  // LoopOptions describes these nine.
  std::optional<int64_t> last_step;
  bool is_chief = true;
  Hooks hooks;
  std::vector<int> stop_signals = {SIGTERM, SIGINT};
  bool background_saves = true;
  bool relative_schedules = false;
  bool stop_on_summary_error = false;
  std::shared_ptr<ProcessGroup> group;
  std::function<double()> monotonic_clock;

  // Run before all others, on the chief alone.
  Hooks chief_only_hooks;

  // Called if the run has no checkpoint yet, after any SaverOptions::init_from.
  std::function<absl::Status()> init_fn;

  // How long a worker (not the chief, and in no group) waits for a checkpoint.
  double max_wait_secs = 7200;

  // If you bind a `global_step`, the session advances it until your body first
  // does. Set this to false if even the first iterations may leave it as it is.
  bool advance_global_step = true;

  // How many times in all a step that fails with Aborted or Unavailable makes the
  // session go back to the newest checkpoint instead of stopping. Not in a group.
  int max_recoveries = 0;

  // `saver.file_system` also serves the summaries, unless they have their own. If both
  // `group` and `saver.group` are set, they must be the same.
  SaverOptions saver;
  RestoreOptions restore;
  SummaryWriterOptions summary;
};

// Runs the loop around your step:
//
//   TFCKPT_ASSIGN_OR_RETURN(auto session, MonitoredSession::open(variables, options));
//   while (!session.should_stop()) {
//     TFCKPT_RETURN_IF_ERROR(session.run([&](Step& step) { step.scalar("loss", train()); }));
//   }
//   return session.close();
//
// Use it from one thread at a time. In a group, open(), run(), close() and the destructor are
// collective, and a rank that closes early stops the others. Give every rank the same hooks. The
// input must run out on all ranks in the same iteration, and a body that fails must still make the
// collective calls that the others make.
//
// With SaverOptions::mirror, only open(), a recovery and close() wait for the mirror, and close()
// only logs its failure.
class TFCKPT_API MonitoredSession {
 public:
  // Resumes as Saver::restore_latest does, or starts at step 0, which a CheckpointSaverHook saves.
  // Variables that you add later are saved too. A `global_step` must be bound by
  // now, as an int32 or int64 scalar that stays at one address in host memory.
  static absl::StatusOr<MonitoredSession> open(const Variables& variables,
                                               SessionOptions options = {});

  MonitoredSession(MonitoredSession&& other) noexcept;
  MonitoredSession& operator=(MonitoredSession&& other) noexcept;
  // Closes, and logs an error. While an exception is on its way it saves nothing.
  ~MonitoredSession();

  // Does one iteration. `body` takes a Step& and returns nothing or a Status.
  //
  // If it returns an error or throws, the session stops, saves nothing more and
  // flushes the summaries; then the error or the exception comes out unchanged.
  // OutOfRange is no error: it says that the input is exhausted and nothing was
  // updated. One that a call to tfckpt gave, such as a cast's, is an error all
  // the same. A save that fails is returned too, but the session can go on.
  // FailedPrecondition once the session has stopped.
  template <typename Body>
  absl::Status run(Body&& body) {
    return run_body([&body](Step& step) -> absl::Status {
      if constexpr (std::is_void_v<std::invoke_result_t<Body&, Step&>>) {
        body(step);
        return absl::OkStatus();
      } else {
        return body(step);
      }
    });
  }

  // Saves the last step durably, unless the run failed, then ends the hooks,
  // releases the directory and puts back the signal handlers. Returns the errors
  // that run() did not. FailedPrecondition the second time.
  absl::Status close();

  // Announce epochs to the hooks, between calls of run().
  absl::Status epoch_begin(int64_t epoch);
  absl::Status epoch_end(int64_t epoch);

  // These also work after close(). RunContext describes them.
  bool should_stop() const;
  int64_t global_step() const { return context().global_step(); }
  StopReason stop_reason() const { return context().stop_reason(); }
  void request_stop(std::string_view why = "a stop was requested") { context().request_stop(why); }
  RunContext& context();
  const RunContext& context() const;

  // What open(), or the last recovery, restored.
  const RestoreReport& restore_report() const;

 private:
  class Impl;
  explicit MonitoredSession(std::unique_ptr<Impl> impl);
  absl::Status run_body(const std::function<absl::Status(Step&)>& body);

  std::unique_ptr<Impl> impl_;
};

}  // namespace tfckpt

#endif  // TFCKPT_MONITORED_SESSION_H_
