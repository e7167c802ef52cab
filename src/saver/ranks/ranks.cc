#include "saver/ranks/ranks.h"

#include <exception>
#include <utility>

#include "base/out_of_memory.h"
#include "base/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

using Messages = std::vector<std::string>;

Outcome run_guarded(absl::FunctionRef<Outcome()> work, std::exception_ptr& exception) {
  try {
    return unless_out_of_memory(work);
  } catch (...) {
    exception = std::current_exception();
    return absl::AbortedError("the program's own code threw an exception");
  }
}

// Leaves the values in `messages`, or gives the error that stands for all.
absl::Status unpack_all(Messages& messages) {
  absl::Status first;
  size_t failures = 0;
  for (size_t rank = 0; rank < messages.size(); ++rank) {
    Outcome outcome = unpack_outcome(std::move(messages[rank]));
    if (outcome.ok()) {
      messages[rank] = *std::move(outcome);
    } else if (++failures == 1 ||
               (absl::IsDataLoss(outcome.status()) && !absl::IsDataLoss(first))) {
      first = annotate(outcome.status(), cat("rank ", rank));
    }
  }
  if (failures < 2) return first;
  return {first.code(),
          cat(first.message(), " (", failures, " of ", messages.size(), " ranks failed)")};
}

absl::StatusOr<Nothing> nothing_if_ok(const absl::Status& status) {
  TFCKPT_RETURN_IF_ERROR(status);
  return Nothing();
}

}  // namespace

absl::StatusOr<Ranks> Ranks::join(const std::shared_ptr<ProcessGroup>& group) {
  Ranks ranks;
  if (group != nullptr && group->size() > 1) {
    TFCKPT_ASSIGN_OR_RETURN(ranks.group_, group->duplicate());
  }
  return ranks;
}

Outcome Ranks::exchange(absl::FunctionRef<Outcome()> tell,
                        absl::FunctionRef<Outcome(Messages&)> decide) {
  std::exception_ptr exception;
  const auto gather_and_answer = [&]() -> Outcome {
    TFCKPT_ASSIGN_OR_RETURN(Messages messages,
                            group_->gather(pack_outcome(run_guarded(tell, exception))));
    const auto conclude = [&]() -> Outcome {
      TFCKPT_RETURN_IF_ERROR(unpack_all(messages));
      return decide(messages);
    };
    TFCKPT_ASSIGN_OR_RETURN(
        std::string answer,
        group_->broadcast(is_chief() ? pack_outcome(run_guarded(conclude, exception)) : ""));
    return unpack_outcome(std::move(answer));
  };
  Outcome outcome = gather_and_answer();
  if (exception) std::rethrow_exception(exception);
  return outcome;
}

absl::Status Ranks::all(absl::FunctionRef<absl::Status()> work) {
  return consult<Nothing, Nothing>([&] { return nothing_if_ok(work()); },
                                   [](auto& /*told*/) { return Nothing(); })
      .status();
}

absl::Status Ranks::on_chief(absl::FunctionRef<absl::Status()> work) {
  return ask_chief<Nothing>([&] { return nothing_if_ok(work()); }).status();
}

absl::Status Ranks::all_max(absl::Span<int64_t> values) {
  return alone() ? absl::OkStatus() : group_->all_max(values);
}

absl::StatusOr<bool> Ranks::any(bool mine) {
  int64_t value = mine ? 1 : 0;
  TFCKPT_RETURN_IF_ERROR(all_max({&value, 1}));
  return value != 0;
}

}  // namespace tfckpt::internal
