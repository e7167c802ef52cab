// How a run comes to stop, and how the ranks of a group come to agree on it.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/format_text.h"
#include "saver/ranks/outcome.h"
#include "tfckpt/status_macros.h"
#include "train/run_state.h"

namespace tfckpt::internal {
namespace {

// The numbers that the ranks exchange. Each is combined by taking the largest, so a flag comes out
// set if any rank has set it, and the negated step gives the lowest step.
enum RankField : size_t {
  kRankReason,
  kRankWeightsRejected,
  kRankSignal,
  kRankClosing,
  kRankTraining,
  kRankSave,
  kRankHasSaver,
  kRankLacksSaver,
  kRankBusy,
  kRankExhausted,
  kRankCompleted,
  kRankIncomplete,
  kRankStep,
  kRankNegatedStep,
  kRankFieldCount,
};

// Gives every rank the Stop of the lowest rank that proposed one for `reason`.
absl::StatusOr<Stop> share_stop(ProcessGroup& group, StopReason reason, const Stop& mine) {
  std::string offer;
  if (mine.reason == reason) {
    const std::string message = absl::StrCat("rank ", group.rank(), ": ", mine.message);
    offer = pack_outcome(mine.failure.ok() ? Outcome(message)
                                           : absl::Status(mine.failure.code(), message));
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> offers, group.gather(std::move(offer)));
  const auto first = std::find_if(offers.begin(), offers.end(),
                                  [](const std::string& bytes) { return !bytes.empty(); });
  TFCKPT_ASSIGN_OR_RETURN(const std::string chosen,
                          group.broadcast(first == offers.end() ? "" : *first));
  const Outcome outcome = unpack_outcome(chosen);
  return Stop{reason, outcome.value_or(std::string(outcome.status().message())), outcome.status()};
}

absl::Status combine_rank_states(RunState& run) {
  Ending& ending = run.ending;
  std::array<int64_t, kRankFieldCount> state{};
  state[kRankReason] = static_cast<int64_t>(ending.proposed.reason);
  state[kRankWeightsRejected] = ending.weights_rejected;
  state[kRankSignal] = ending.signal;
  state[ending.closing ? kRankClosing : kRankTraining] = 1;
  state[kRankSave] = run.saves.requested ? static_cast<int64_t>(*run.saves.requested) : -1;
  if (run.restored) state[run.saver ? kRankHasSaver : kRankLacksSaver] = 1;
  state[kRankBusy] = run.saves.pending && run.saver && run.saver->saving();
  state[kRankExhausted] = run.iteration.exhausted;
  state[run.iteration.completed ? kRankCompleted : kRankIncomplete] = 1;
  state[kRankStep] = run.global_step;
  state[kRankNegatedStep] = -run.global_step;
  TFCKPT_RETURN_IF_ERROR(run.group->all_max(absl::MakeSpan(state)));

  const auto reason = static_cast<StopReason>(state[kRankReason]);
  if (reason > ending.agreed.reason) {
    TFCKPT_ASSIGN_OR_RETURN(ending.agreed, share_stop(*run.group, reason, ending.proposed));
  }
  ending.weights_rejected = state[kRankWeightsRejected] != 0;
  ending.signal = static_cast<int>(state[kRankSignal]);
  ending.partly_closed = state[kRankClosing] != 0 && state[kRankTraining] != 0;
  if (state[kRankSave] >= 0) run.saves.requested = static_cast<SaveWhen>(state[kRankSave]);
  run.saves.busy = state[kRankBusy] != 0;
  if (state[kRankIncomplete] != 0 && !ending.closing) {
    run.iteration.completed = run.iteration.advanced = false;
  }

  // Every rank draws the remaining conclusions alike, so they need no messages.
  const auto fail_all = [&](const std::string& message) {
    ending.weights_rejected = true;
    if (ending.agreed.reason == StopReason::kFailed) return;
    ending.agreed = {StopReason::kFailed, message, absl::FailedPreconditionError(message)};
  };
  if (state[kRankHasSaver] != 0 && state[kRankLacksSaver] != 0) {
    fail_all("only some ranks have a Saver; open one with SaverOptions::group on every rank");
  } else if (state[kRankExhausted] != 0 && state[kRankCompleted] != 0) {
    fail_all(
        "the input ran out on some ranks while others updated their variables; call "
        "request_stop() in a rank's last step instead");
  } else if (!ending.weights_rejected && state[kRankStep] != -state[kRankNegatedStep]) {
    fail_all(format_text("the ranks disagree on the global step: it ranges from %d to %d",
                         -state[kRankNegatedStep], state[kRankStep]));
  } else if (ending.partly_closed && !run.stopping()) {
    ending.agreed = {StopReason::kRequested, "a rank has closed its session", {}};
  }
  return absl::OkStatus();
}

}  // namespace

void RunState::propose_stop(Stop stop) {
  if (stop.reason <= ending.proposed.reason) return;
  ending.proposed = std::move(stop);
  if (!group && ending.proposed.reason > ending.agreed.reason) ending.agreed = ending.proposed;
}

void RunState::fail(const absl::Status& status, bool rejects_weights) {
  ending.weights_rejected |= rejects_weights;
  propose_stop({StopReason::kFailed, std::string(status.message()), status});
}

void RunState::poll_signals() {
  if (ending.signal != 0) return;
  ending.signal = signals.received();
  if (ending.signal == 0) return;
  propose_stop({StopReason::kSignal, "received " + os::signal_name(ending.signal), {}});
}

void RunState::check_last_step() {
  if (!last_step || global_step < *last_step) return;
  propose_stop({StopReason::kLastStep, absl::StrCat("reached the last step, ", *last_step), {}});
}

void RunState::agree_with_group() {
  const absl::Status status = combine_rank_states(*this);
  if (status.ok()) return;
  // The group is broken. From here on this rank saves nothing, and tells the hooks of no save.
  group = nullptr;
  ending.partly_closed = false;
  saves.pending = false;
  iteration.completed = iteration.advanced = false;
  ending.proposed = {};
  fail(status);
}

}  // namespace tfckpt::internal
