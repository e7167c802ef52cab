// Reads the shards of a model as one checkpoint; see format/safetensors/index.h.

#ifndef TFCKPT_CHECKPOINT_SAFETENSORS_SHARDED_MODEL_H_
#define TFCKPT_CHECKPOINT_SAFETENSORS_SHARDED_MODEL_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "checkpoint/checkpoint.h"
#include "format/safetensors/index.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// DataLoss, naming `path`, if it is no index.
absl::StatusOr<ModelIndex> read_model_index(const ReadableFile& file, const std::string& path);

// Opens every shard, and reads only their headers. NotFound names those that are missing. DataLoss
// if one is damaged, or lacks a tensor that the index puts there.
absl::StatusOr<std::shared_ptr<const Checkpoint>> open_sharded_model(FileSystem& fs,
                                                                     const std::string& index_path);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_SAFETENSORS_SHARDED_MODEL_H_
