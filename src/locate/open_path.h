// Opens the checkpoint that a person's path leads to, also while a trainer is pruning.

#ifndef TFCKPT_LOCATE_OPEN_PATH_H_
#define TFCKPT_LOCATE_OPEN_PATH_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "checkpoint/checkpoint.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// As CheckpointReader::open. This is the only way to a published model or an .npz file, so the
// code that looks after a run, which calls open_checkpoint(), never takes one for a checkpoint.
absl::StatusOr<std::shared_ptr<const Checkpoint>> open_path(FileSystem& fs, std::string_view path,
                                                            std::string_view latest_filename);

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_OPEN_PATH_H_
