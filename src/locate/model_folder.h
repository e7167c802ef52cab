// Finds the weights in a folder that holds a model as Hugging Face's libraries lay it out.

#ifndef TFCKPT_LOCATE_MODEL_FOLDER_H_
#define TFCKPT_LOCATE_MODEL_FOLDER_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// The path of the model's .safetensors file, or of the index of its shards. `folder` may also be a
// repository in the Hub's cache, which stands for its main revision. None if it holds no model, and
// an error with the remedy if it holds several, or one that cannot be read.
absl::StatusOr<std::optional<std::string>> find_model(FileSystem& fs, const std::string& folder);

// FailedPrecondition if `folder` is, or leads by links to, a place in the Hub's cache. A model that
// was written there would pass for the published one in every program on the machine.
absl::Status check_outside_hub_cache(const FileSystem& fs, const std::string& folder);

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_MODEL_FOLDER_H_
