// Opens a checkpoint by its exact prefix, in whichever format it has.

#ifndef TFCKPT_CHECKPOINT_OPEN_H_
#define TFCKPT_CHECKPOINT_OPEN_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "checkpoint/checkpoint.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// Opens `prefix` with all its shards. A missing or short shard is no error yet. NotFound if there
// is no index, DataLoss if it is damaged, and Aborted if the checkpoint was pruned or kept
// changing meanwhile.
absl::StatusOr<std::shared_ptr<const Checkpoint>> open_checkpoint(FileSystem& fs,
                                                                  const std::string& prefix);

// Whether `prefix` has an index, or V1 files. An error only if that cannot be told.
absl::StatusOr<bool> has_checkpoint(FileSystem& fs, const std::string& prefix);

// Whether a checkpoint has all its files at full length. The tensors are not read.
// DataLoss or NotFound if it is provably incomplete; another error if that cannot be told.
absl::Status check_files(FileSystem& fs, const std::string& prefix);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_OPEN_H_
