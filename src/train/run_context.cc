#include "tfckpt/run_context.h"

#include <algorithm>
#include <string>

#include "base/clock.h"
#include "base/text.h"
#include "train/run_state.h"

namespace tfckpt {

int64_t RunContext::global_step() const { return state_.global_step; }
const std::string& RunContext::restored_prefix() const { return state_.restored_prefix; }
std::optional<int64_t> RunContext::last_step() const { return state_.last_step; }

void RunContext::limit_steps(int64_t step) {
  state_.last_step = std::min(step, state_.last_step.value_or(step));
  if (state_.restored) state_.check_last_step();
}

Step& RunContext::step() { return state_.step; }
Variables& RunContext::variables() { return state_.variables; }
SaverOptions* RunContext::saver_options() { return state_.saver_options; }
Saver* RunContext::saver() { return state_.saver; }
SummaryWriter* RunContext::summary_writer() { return state_.writer; }
ProcessGroup* RunContext::group() { return state_.group.get(); }
bool RunContext::is_chief() const { return state_.is_chief; }
bool RunContext::relative_schedules() const { return state_.options.relative_schedules; }

double RunContext::now() const { return internal::steady_secs(state_.options.monotonic_clock); }

void RunContext::request_stop(std::string_view why) {
  state_.propose_stop({StopReason::kRequested, std::string(why), {}});
}

void RunContext::reject_weights(std::string_view why) {
  state_.ending.weights_rejected = true;
  state_.propose_stop({StopReason::kRejected, std::string(why), {}});
}

bool RunContext::should_stop() const {
  state_.poll_signals();
  return state_.stopping();
}

StopReason RunContext::stop_reason() const { return state_.ending.agreed.reason; }
const std::string& RunContext::stop_message() const { return state_.ending.agreed.message; }
int RunContext::stop_signal() const { return state_.ending.signal; }

void RunContext::request_save(SaveWhen when) {
  state_.saves.requested = std::max(when, state_.saves.requested.value_or(when));
}

void RunContext::record_metric(std::string_view name, double value) {
  state_.iteration.save_options.metrics[std::string(name)] = value;
}

void RunContext::note_summary_status(const absl::Status& status) {
  if (status.ok()) return;
  if (state_.options.stop_on_summary_error) {
    state_.fail(status, /*rejects_weights=*/false);
  } else if (state_.summary_error.ok()) {
    state_.summary_error = status;
    internal::warn(
        "a summary was not written at step ", state_.global_step,
        "; training goes on, and later errors of this kind are not logged: ", status.message());
  }
}

}  // namespace tfckpt
