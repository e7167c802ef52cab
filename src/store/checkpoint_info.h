// What history and pruning tell of one checkpoint.

#ifndef TFCKPT_STORE_CHECKPOINT_INFO_H_
#define TFCKPT_STORE_CHECKPOINT_INFO_H_

#include "absl/status/statusor.h"
#include "locate/latest.h"
#include "locate/run.h"
#include "store/footprint.h"
#include "tfckpt/history.h"

namespace tfckpt::internal {

// All but the prefix. `earlier` has the files of the checkpoints before it, and gets this one's.
// It fails only if a bucket gives no answer.
absl::StatusOr<CheckpointInfo> describe_checkpoint(const RunDirectory& directory, const Run& run,
                                                   const TimelineEntry& entry, Footprint& earlier);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_CHECKPOINT_INFO_H_
