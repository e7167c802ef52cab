// The one pass over memory that tells which rows differ from the stored ones.

#ifndef TFCKPT_CHECKPOINT_INCREMENTAL_CHANGED_ROWS_H_
#define TFCKPT_CHECKPOINT_INCREMENTAL_CHANGED_ROWS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "checkpoint/incremental/tracked_tensor.h"

namespace tfckpt::internal {

// For each tensor, the units that have changed among those that are stored. A large one in which
// every sample has changed counts as changed throughout, and is not read further.
absl::StatusOr<std::vector<std::vector<ByteSpan>>> find_changed_rows(
    absl::Span<const TrackedTensor> tensors, int max_threads);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_INCREMENTAL_CHANGED_ROWS_H_
