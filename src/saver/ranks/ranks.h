// How the processes of a save or restore come to one outcome.

#ifndef TFCKPT_SAVER_RANKS_RANKS_H_
#define TFCKPT_SAVER_RANKS_RANKS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/process_group.h"

namespace tfckpt::internal {

// A private channel among the ranks of a group; rank 0 is the chief. Without a group it is one
// rank, and each call just runs its functions.
//
// The calls are collective, and give every rank the same result. A rank whose function fails
// still takes part, so nobody hangs; the error then names it. If the function throws, the others
// get an error, and the exception goes on once they have it.
class Ranks {
 public:
  using Messages = std::vector<std::string>;

  static absl::StatusOr<Ranks> join(const std::shared_ptr<ProcessGroup>& group);

  bool alone() const { return group_ == nullptr; }
  int rank() const { return alone() ? 0 : group_->rank(); }
  int size() const { return alone() ? 1 : group_->size(); }
  bool is_chief() const { return rank() == 0; }

  // Every rank runs `tell`. If all succeed, the chief runs `decide` on their messages, in rank
  // order, and everybody gets its answer.
  absl::StatusOr<std::string> consult(
      absl::FunctionRef<absl::StatusOr<std::string>()> tell,
      absl::FunctionRef<absl::StatusOr<std::string>(Messages& messages)> decide);

  // Every rank runs `work`. Of several errors, proof of damage comes first, then the lowest rank's.
  absl::Status all(absl::FunctionRef<absl::Status()> work);

  // The chief alone runs `work`.
  absl::StatusOr<std::string> ask_chief(absl::FunctionRef<absl::StatusOr<std::string>()> work);
  absl::Status on_chief(absl::FunctionRef<absl::Status()> work);

  absl::StatusOr<bool> any(bool mine);

 private:
  std::shared_ptr<ProcessGroup> group_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RANKS_RANKS_H_
