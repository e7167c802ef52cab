// What history and pruning tell of each checkpoint.

#ifndef TFCKPT_STORE_CHECKPOINT_INFO_H_
#define TFCKPT_STORE_CHECKPOINT_INFO_H_

#include <vector>

#include "absl/status/statusor.h"
#include "locate/latest.h"
#include "locate/run.h"
#include "tfckpt/history.h"

namespace tfckpt::internal {

// The prefixes are base names. It fails only if a bucket gives no answer.
absl::StatusOr<std::vector<CheckpointInfo>> describe_checkpoints(
    const RunDirectory& directory, const Run& run, const std::vector<TimelineEntry>& entries);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_CHECKPOINT_INFO_H_
