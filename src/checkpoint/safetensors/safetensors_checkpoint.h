// Reads a .safetensors file; see format/safetensors/header.h for its layout.

#ifndef TFCKPT_CHECKPOINT_SAFETENSORS_SAFETENSORS_CHECKPOINT_H_
#define TFCKPT_CHECKPOINT_SAFETENSORS_SAFETENSORS_CHECKPOINT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "checkpoint/checkpoint.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// Reads only the header. DataLoss if that is damaged, or does not describe the file's size.
absl::StatusOr<std::shared_ptr<const Checkpoint>> open_safetensors(FileSystem& fs,
                                                                   const std::string& path);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_SAFETENSORS_SAFETENSORS_CHECKPOINT_H_
