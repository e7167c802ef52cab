// Writes a model as one .safetensors file, or as a folder in Hugging Face's layout. Both
// export_safetensors() and the command end here.

#ifndef TFCKPT_PUBLISH_MODEL_WRITER_H_
#define TFCKPT_PUBLISH_MODEL_WRITER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/lazy_tensor.h"
#include "tfckpt/file_system.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

struct ModelOutput {
  // A file if it ends in ".safetensors", and else a folder.
  std::string path;
  // Otherwise an earlier export is AlreadyExists.
  bool replace = true;
  // For a folder. 0 is no limit.
  uint64_t max_shard_bytes = 0;
  std::map<std::string, std::string> metadata;
  TransferOptions transfer;
};

// Takes tensors that the format can hold, with distinct names. See export_safetensors() for what it
// promises.
absl::Status write_model(FileSystem& fs, std::vector<LazyTensor> tensors, ModelOutput to);

// The paths of the files in `folder` that an export replaces or removes, the one that a loader
// would open first.
absl::StatusOr<std::vector<std::string>> exported_files(FileSystem& fs, const std::string& folder);

}  // namespace tfckpt::internal

#endif  // TFCKPT_PUBLISH_MODEL_WRITER_H_
