// One attempt to restore a set of variables from one checkpoint.

#ifndef TFCKPT_SAVER_RESTORE_RESTORATION_H_
#define TFCKPT_SAVER_RESTORE_RESTORATION_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "saver/restore/matching.h"
#include "tensor/variable_set.h"

namespace tfckpt::internal {

// Runs `open`. With very many variables, listing them takes as long as decoding the index, so
// another thread begins on that meanwhile. The result is for a Restoration.
VariableSet::Listing list_while_opening(const VariableSet& variables,
                                        const TransferOptions& transfer,
                                        absl::FunctionRef<void()> open);

// Its stages run in order, and each only after the one before gave OK. DataLoss from any of
// them means that the checkpoint is provably damaged. Destroying it before finish() abandons
// the restore.
class Restoration {
 public:
  // The variables and all that the request refers to must outlive it.
  Restoration(const VariableSet& variables, const RestoreRequest& request,
              const TransferOptions& transfer, VariableSet::Listing begun = VariableSet::Listing());
  Restoration(const Restoration&) = delete;
  Restoration& operator=(const Restoration&) = delete;
  ~Restoration();

  // Pairs the variables with tensors, and gives the names of those left over.
  absl::StatusOr<const std::vector<std::string>*> match();

  // All else that can be done without changing a variable: transforms and staged views.
  // With `has_fallback`, it also checks the bytes of the variables that a restore from an older
  // checkpoint might leave as they are.
  absl::Status prepare(bool has_fallback);

  // Reads straight into the variables.
  absl::Status load();

  // Moves what was staged into place.
  absl::StatusOr<RestoreReport> finish();

  // Runs all four, or has `stages` do so. Then it tells the variables how that went, if any of
  // them may have changed.
  absl::StatusOr<RestoreReport> run();
  absl::StatusOr<RestoreReport> run(absl::FunctionRef<absl::StatusOr<RestoreReport>()> stages);

  // After prepare(); see CheckpointReader::step().
  std::optional<int64_t> step() const { return step_; }

 private:
  void note_outcome(const absl::StatusOr<RestoreReport>& outcome) const;
  absl::Status explain_mismatch(const absl::Status& mismatch) const;
  absl::StatusOr<Tensor> compute(const Fill& fill, const TensorView& view) const;
  absl::Status route(const Fill& fill, const TensorView& view, std::vector<ReadTarget>& early);
  void group_by_source();
  absl::Span<const TensorView> filled_by(size_t source) const;
  bool fallback_may_lack(const TensorView& view) const;
  absl::Status verify(std::vector<ReadTarget> targets) const;
  absl::Status read(const std::vector<ReadTarget>& targets, bool report_progress) const;

  const VariableSet& variables_;
  const std::vector<Source*> sources_;
  const RestoreRequest request_;
  const TransferOptions& transfer_;
  // The same without reports of progress, for the lesser reads.
  const TransferOptions silent_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  std::optional<int64_t> step_;
  VariableSet::Listing listing_;
  Matching matching_;
  // Views that stand in for a variable's; a deque, because targets point to them.
  std::deque<TensorView> stand_ins_;
  std::vector<ReadTarget> direct_;
  // Values that wait for finish().
  std::vector<std::pair<const TensorView*, Tensor>> held_back_;
  bool has_fallback_ = false;
  bool touched_ = false;
  bool finishing_ = false;
  // How many sources have had finish_restore().
  size_t finished_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_RESTORATION_H_
