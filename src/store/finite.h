// Finds a run's last finite checkpoint: by the ledger for retention, and by the files for a rewind.

#ifndef TFCKPT_STORE_FINITE_H_
#define TFCKPT_STORE_FINITE_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "checkpoint/checkpoint.h"
#include "format/run/ledger.h"
#include "locate/run_directory.h"

namespace tfckpt::internal {

// Stands in CheckpointRecord::best_for of the checkpoint that is kept while its run is NaN.
inline constexpr std::string_view kLastFinite = "last finite";

// The same for the last one before NaN appeared in further tensors, having stayed in the same ones
// until then. The first NaN may have been on purpose, and this the true divergence.
inline constexpr std::string_view kBeforeMoreNan = "before more NaN";

// Whether a checkpoint is from before its run went NaN at the step `since`.
bool is_finite_before(const CheckpointRecord& record, int64_t since);

// Gives kLastFinite to the last such record if the newest is NaN, and takes it from all others.
// It leaves kBeforeMoreNan to the newest few that have it, and to none once the run is finite.
// The records are those of one stem that are not abandoned, in commit order.
void mark_last_finite(const std::vector<CheckpointRecord*>& records);

// Whether `name` matches one of the patterns, or is the library's own bookkeeping.
bool may_hold_nan(const std::vector<std::string>& patterns, std::string_view name);

// Reads no further than the first NaN.
absl::StatusOr<bool> stored_tensor_holds_nan(const Checkpoint& checkpoint, size_t tensor);

// Tensors that hold NaN, and once did not.
struct GainedNan {
  std::vector<std::string> tensors;
  // The earliest step at which one of them is seen to hold it, if that is among those looked at.
  std::optional<int64_t> since;
};

// Looks for a time when each of `suspects` had no NaN, in the checkpoints at `prefixes`, the newest
// first. A checkpoint's mark is taken at its word; without one the tensor is read. The search for a
// tensor ends at a checkpoint that lacks it. Damaged checkpoints are passed over.
absl::StatusOr<GainedNan> find_gained_nan(FileSystem& fs, absl::Span<const std::string> prefixes,
                                          std::set<std::string> suspects);

// The newest of these checkpoints that is whole, and has no NaN but what was always there or is
// allowed. It reads the tensors, so it needs no marks. NotFound if there is none, and
// FailedPrecondition if the newest has no mark, and NaN only where the earlier ones do.
absl::StatusOr<std::string> find_last_finite(const RunDirectory& directory,
                                             const std::vector<std::string>& newest_first);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_FINITE_H_
