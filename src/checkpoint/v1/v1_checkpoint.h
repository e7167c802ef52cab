// Checkpoints in the format that TensorFlow wrote before 1.0.

#ifndef TFCKPT_CHECKPOINT_V1_V1_CHECKPOINT_H_
#define TFCKPT_CHECKPOINT_V1_V1_CHECKPOINT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "checkpoint/checkpoint.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// Opens the V1 file called `prefix`, or the shards that it stands for if it ends in
// "-?????-of-0000N" or "-?????-of-?????". For open_checkpoint to call when there is no
// `prefix`.index. NotFound if there is no such file; DataLoss, saying what the file is
// instead, if it is not V1 or one of the shards is missing.
absl::StatusOr<std::shared_ptr<const Checkpoint>> open_v1_checkpoint(FileSystem& fs,
                                                                     const std::string& prefix);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_V1_V1_CHECKPOINT_H_
