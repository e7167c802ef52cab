// How a run comes to stop, and how the ranks of a group come to agree on it.

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tfckpt/status_macros.h"
#include "train/messages.h"
#include "train/run_state.h"

namespace tfckpt::internal {
namespace {

// What the ranks pool. Each is combined by taking the largest.
enum Ballot : size_t {
  kBallotReason,
  kBallotTainted,
  kBallotSignal,
  kBallotClosing,
  kBallotTraining,
  kBallotSave,
  kBallotHasSaver,
  kBallotLacksSaver,
  kBallotBusy,
  kBallotExhausted,
  kBallotCompleted,
  kBallotIncomplete,
  kBallotStep,
  kBallotNegatedStep,
  kBallotSize,
};

std::string stop_signal_name(int signal) {
  if (signal == SIGTERM) return "SIGTERM";
  if (signal == SIGINT) return "SIGINT";
  return absl::StrCat("signal ", signal);
}

// The wish of the lowest rank whose reason is `reason`.
absl::StatusOr<Stop> share_stop(ProcessGroup& group, StopReason reason, const Stop& mine) {
  std::string offer;
  if (mine.reason == reason) {
    offer =
        RankMessage{mine.failure.code(), absl::StrCat("rank ", group.rank(), ": ", mine.message)}
            .encode();
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> offers, group.gather(std::move(offer)));
  const auto first = std::find_if(offers.begin(), offers.end(),
                                  [](const std::string& bytes) { return !bytes.empty(); });
  TFCKPT_ASSIGN_OR_RETURN(const std::string chosen,
                          group.broadcast(first == offers.end() ? "" : *first));
  const RankMessage message = RankMessage::decode(chosen);
  return Stop{reason, message.text, message.status()};
}

absl::Status pool_ballots(RunState& run) {
  Ending& ending = run.ending;
  std::array<int64_t, kBallotSize> ballot{};
  ballot[kBallotReason] = static_cast<int64_t>(ending.wished.reason);
  ballot[kBallotTainted] = ending.tainted;
  ballot[kBallotSignal] = ending.signal;
  ballot[ending.closing ? kBallotClosing : kBallotTraining] = 1;
  ballot[kBallotSave] = run.saves.requested ? static_cast<int64_t>(*run.saves.requested) : -1;
  if (run.restored) ballot[run.saver ? kBallotHasSaver : kBallotLacksSaver] = 1;
  ballot[kBallotBusy] = run.saves.pending && run.saver && run.saver->saving();
  ballot[kBallotExhausted] = run.iteration.exhausted;
  ballot[run.iteration.completed ? kBallotCompleted : kBallotIncomplete] = 1;
  ballot[kBallotStep] = run.global_step;
  ballot[kBallotNegatedStep] = -run.global_step;
  TFCKPT_RETURN_IF_ERROR(run.group->all_max(absl::MakeSpan(ballot)));

  const auto reason = static_cast<StopReason>(ballot[kBallotReason]);
  if (reason > ending.agreed.reason) {
    TFCKPT_ASSIGN_OR_RETURN(ending.agreed, share_stop(*run.group, reason, ending.wished));
  }
  ending.tainted = ballot[kBallotTainted] != 0;
  ending.signal = static_cast<int>(ballot[kBallotSignal]);
  ending.deserted = ballot[kBallotClosing] != 0 && ballot[kBallotTraining] != 0;
  if (ballot[kBallotSave] >= 0) run.saves.requested = static_cast<SaveWhen>(ballot[kBallotSave]);
  run.saves.busy = ballot[kBallotBusy] != 0;
  if (ballot[kBallotIncomplete] != 0 && !ending.closing) {
    run.iteration.completed = run.iteration.advanced = false;
  }

  // Every rank draws the remaining conclusions alike, so they need no messages.
  const auto fail_all = [&](const std::string& message) {
    ending.tainted = true;
    if (ending.agreed.reason == StopReason::kFailed) return;
    ending.agreed = {StopReason::kFailed, message, absl::FailedPreconditionError(message)};
  };
  if (ballot[kBallotHasSaver] != 0 && ballot[kBallotLacksSaver] != 0) {
    fail_all("only some ranks have a Saver; open one with SaverOptions::group on every rank");
  } else if (ballot[kBallotExhausted] != 0 && ballot[kBallotCompleted] != 0) {
    fail_all(
        "the input ran out on some ranks while others updated their variables; call "
        "request_stop() in a rank's last step instead");
  } else if (!ending.tainted && ballot[kBallotStep] != -ballot[kBallotNegatedStep]) {
    fail_all(absl::StrFormat("the ranks disagree on the global step: it ranges from %d to %d",
                             -ballot[kBallotNegatedStep], ballot[kBallotStep]));
  } else if (ending.deserted && !run.stopping()) {
    ending.agreed = {StopReason::kRequested, "a rank has closed its session", {}};
  }
  return absl::OkStatus();
}

}  // namespace

void RunState::wish(Stop stop) {
  if (stop.reason <= ending.wished.reason) return;
  ending.wished = std::move(stop);
  if (!group && ending.wished.reason > ending.agreed.reason) ending.agreed = ending.wished;
}

void RunState::fail(const absl::Status& status, bool taint) {
  ending.tainted |= taint;
  wish({StopReason::kFailed, std::string(status.message()), status});
}

void RunState::poll_signals() {
  if (ending.signal != 0) return;
  ending.signal = signals.received();
  if (ending.signal == 0) return;
  wish({StopReason::kSignal, "received " + stop_signal_name(ending.signal), {}});
}

void RunState::check_last_step() {
  if (!last_step || global_step < *last_step) return;
  wish({StopReason::kLastStep, absl::StrCat("reached the last step, ", *last_step), {}});
}

void RunState::agree_with_group() {
  const absl::Status status = pool_ballots(*this);
  if (status.ok()) return;
  // Nothing more can be agreed, so nothing more is saved or announced.
  group = nullptr;
  ending.deserted = false;
  saves.pending = false;
  iteration.completed = iteration.advanced = false;
  ending.wished = {};
  fail(status);
}

}  // namespace tfckpt::internal
