// The files of a model in Hugging Face's layout. A small one is "model.safetensors". A large one is
// shards, "model-00001-of-00002.safetensors" and so on, with "model.safetensors.index.json":
//
//   {"metadata": {"total_size": 24}, "weight_map": {"<tensor>": "<its shard>", ...}}
//
// A loader that finds both takes the single file.

#ifndef TFCKPT_FORMAT_SAFETENSORS_INDEX_H_
#define TFCKPT_FORMAT_SAFETENSORS_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tfckpt::internal {

inline constexpr std::string_view kModelFile = "model.safetensors";
inline constexpr std::string_view kModelIndexFile = "model.safetensors.index.json";

// The limit is ours. An index is about as long as its shards' headers together.
inline constexpr uint64_t kMaxModelIndexBytes = 100'000'000;

// Also for a variant's, such as "model.safetensors.index.fp16.json".
bool is_model_index(std::string_view file_name);

// Whether the name ends like "-00001-of-00002.safetensors", with more than one in all.
bool is_model_shard(std::string_view file_name);

struct ModelIndex {
  // From a tensor's name to its shard's path, relative to the index's folder.
  std::map<std::string, std::string> weight_map;
  // The members of "metadata" that are strings.
  std::map<std::string, std::string> metadata;
};

// InvalidArgument says what is wrong, which includes a path that leads out of the folder.
absl::StatusOr<ModelIndex> parse_model_index(std::string_view json);

std::string encode_model_index(const std::map<std::string, std::string>& weight_map,
                               uint64_t total_size);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_SAFETENSORS_INDEX_H_
