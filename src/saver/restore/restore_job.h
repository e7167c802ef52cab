// One attempt to restore a set of variables from one checkpoint.

#ifndef TFCKPT_SAVER_RESTORE_RESTORE_JOB_H_
#define TFCKPT_SAVER_RESTORE_RESTORE_JOB_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "saver/ranks/ranks.h"
#include "saver/restore/matching.h"
#include "saver/restore/plain_fills.h"
#include "tensor/variable_set.h"

namespace tfckpt::internal {

// The stages are match, prepare, load and finish, and only the last two change a variable. In a
// group, each stage ends with the ranks agreeing on its outcome. So they all restore one
// checkpoint, and all fall back when any of them finds damage.
class RestoreJob {
 public:
  // The variables and all that the request refers to must outlive it.
  RestoreJob(const VariableSet& variables, const RestoreRequest& request,
             const TransferOptions& transfer);
  RestoreJob(const RestoreJob&) = delete;
  RestoreJob& operator=(const RestoreJob&) = delete;
  ~RestoreJob();

  // Call it once. Collective. DataLoss means that the checkpoint is provably damaged. If any
  // variable may have changed, the variables are told how it went.
  absl::StatusOr<RestoreReport> run(Ranks& ranks);

  // After run(); see CheckpointReader::step().
  std::optional<int64_t> step() const { return step_; }

 private:
  absl::StatusOr<RestoreReport> run_stages(Ranks& ranks);
  // Pairs the variables with tensors, and gives the names of those left over.
  absl::StatusOr<Names> match();
  // All else that can be done without changing a variable: staged views, and users' transforms.
  absl::Status prepare();
  // Reads straight into the variables.
  absl::Status load();
  // Moves what was staged into place.
  absl::StatusOr<RestoreReport> finish();

  void note_outcome(const absl::StatusOr<RestoreReport>& outcome) const;
  absl::Status explain_mismatch(const absl::Status& mismatch) const;
  absl::StatusOr<Tensor> compute(const Fill& fill, const TensorView& view) const;
  absl::Status route(const Fill& fill, const TensorView& view, std::vector<ReadTarget>& early);
  absl::StatusOr<const TensorView*> hold_back(const TensorView& view);
  DType dtype_after_cast(const Fill& fill, const TensorView& view) const;
  absl::Status cannot_restore(const TensorView& view, const absl::Status& cause) const;
  void group_by_source();
  absl::Span<const TensorView> filled_by(size_t source) const;
  bool fallback_may_lack(const ReadTarget& target) const;
  absl::Status verify(std::vector<ReadTarget> targets) const;
  absl::Status read(const std::vector<ReadTarget>& targets, bool report_progress) const;

  const VariableSet& variables_;
  const std::vector<Source*> sources_;
  const RestoreRequest request_;
  const TransferOptions& transfer_;
  // `transfer_` without its progress callback, for all reads but the main one.
  const TransferOptions silent_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  std::optional<int64_t> step_;
  PlainFills plain_;
  // For the report; load() lists them.
  std::vector<std::string> plain_names_;
  // The other variables.
  VariableSet::Listing listing_;
  Matching matching_;
  // Views that stand in for a variable's; a deque, because targets point to them.
  std::deque<TensorView> stand_ins_;
  // What load() reads straight into the variables.
  std::vector<ReadTarget> direct_;
  // Values that wait for finish().
  std::vector<std::pair<const TensorView*, Tensor>> held_back_;
  // A variable may have changed.
  bool touched_ = false;
  bool finishing_ = false;
  // How many sources have had finish_restore().
  size_t finished_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_RESTORE_JOB_H_
