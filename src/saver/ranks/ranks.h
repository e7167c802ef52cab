// How the processes of a save or restore come to one outcome.

#ifndef TFCKPT_SAVER_RANKS_RANKS_H_
#define TFCKPT_SAVER_RANKS_RANKS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "saver/ranks/outcome.h"
#include "saver/ranks/rank_messages.h"
#include "tfckpt/process_group.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

// A private channel among the ranks of a group; rank 0 is the chief. Without a group it is one
// rank, and each call just runs its functions.
//
// The calls are collective, and give every rank the same result. A rank whose function fails
// still takes part, so nobody hangs; the error then names it. If the function throws, the others
// get an error, and the exception goes on once they have it.
class Ranks {
 public:
  static absl::StatusOr<Ranks> join(const std::shared_ptr<ProcessGroup>& group);

  bool alone() const { return group_ == nullptr; }
  int rank() const { return alone() ? 0 : group_->rank(); }
  int size() const { return alone() ? 1 : group_->size(); }
  bool is_chief() const { return rank() == 0; }

  // Every rank runs `tell`. If all succeed, the chief runs `decide` on what they told, in rank
  // order, and everybody gets its answer. Both types are from rank_messages.h.
  template <typename Told, typename Answer>
  absl::StatusOr<Answer> consult(
      absl::FunctionRef<absl::StatusOr<Told>()> tell,
      absl::FunctionRef<absl::StatusOr<Answer>(std::vector<Told>&)> decide);

  // Every rank runs `work`. Of several errors, proof of damage comes first, then the lowest rank's.
  absl::Status all(absl::FunctionRef<absl::Status()> work);

  // The chief alone runs `work`.
  template <typename Answer>
  absl::StatusOr<Answer> ask_chief(absl::FunctionRef<absl::StatusOr<Answer>()> work) {
    return consult<Nothing, Answer>([] { return Nothing(); },
                                    [&](auto& /*told*/) { return work(); });
  }
  absl::Status on_chief(absl::FunctionRef<absl::Status()> work);

  // Replaces each value with its largest over the ranks.
  absl::Status all_max(absl::Span<int64_t> values);
  // Whether any rank passes true.
  absl::StatusOr<bool> any(bool mine);

 private:
  // consult() in a group, on encoded messages.
  Outcome exchange(absl::FunctionRef<Outcome()> tell,
                   absl::FunctionRef<Outcome(std::vector<std::string>&)> decide);

  std::shared_ptr<ProcessGroup> group_;
};

template <typename Told, typename Answer>
absl::StatusOr<Answer> Ranks::consult(
    absl::FunctionRef<absl::StatusOr<Told>()> tell,
    absl::FunctionRef<absl::StatusOr<Answer>(std::vector<Told>&)> decide) {
  std::vector<Told> told;
  if (alone()) {
    TFCKPT_ASSIGN_OR_RETURN(told.emplace_back(), tell());
    return decide(told);
  }
  const auto tell_bytes = [&]() -> Outcome {
    TFCKPT_ASSIGN_OR_RETURN(const Told mine, tell());
    return encode_message(mine);
  };
  const auto decide_bytes = [&](std::vector<std::string>& messages) -> Outcome {
    for (std::string& message : messages) {
      TFCKPT_ASSIGN_OR_RETURN(told.emplace_back(),
                              decode_message<Told>(std::exchange(message, {})));
    }
    TFCKPT_ASSIGN_OR_RETURN(const Answer answer, decide(told));
    return encode_message(answer);
  };
  TFCKPT_ASSIGN_OR_RETURN(const std::string answer, exchange(tell_bytes, decide_bytes));
  return decode_message<Answer>(answer);
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RANKS_RANKS_H_
