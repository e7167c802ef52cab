// What the files of a checkpoint are called.

#ifndef TFCKPT_CHECKPOINT_FILE_NAMES_H_
#define TFCKPT_CHECKPOINT_FILE_NAMES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tfckpt::internal {

std::string index_path(std::string_view prefix);
std::string shard_path(std::string_view prefix, int shard, int shard_count);
std::string meta_path(std::string_view prefix);

// A name that belongs to a checkpoint by its form alone. A V1 checkpoint in one
// file has no such form.
struct CheckpointFile {
  enum Kind { kIndex, kShard, kMeta, kV1Shard };
  Kind kind = kIndex;
  // For a V1 shard, the glob that stands for them all: "m-5-?????-of-00002".
  std::string prefix;
  int shard_count = 0;
  int shard = 0;
};
std::optional<CheckpointFile> parse_checkpoint_file(std::string_view name);

// What stands for the shards of a V1 checkpoint: "m-5-?????-of-00002" is {"m-5", 2},
// and "m-5-?????-of-?????" is {"m-5", none}.
struct V1Glob {
  std::string stem;
  std::optional<int> shard_count;
};
std::optional<V1Glob> parse_v1_glob(std::string_view prefix);
std::string v1_shard_path(std::string_view stem, int shard, int shard_count);

// A prefix's base name taken apart: "model.ckpt-300" is {"model.ckpt", 300}, and
// "model" is {"model", none}. A V1 glob's ending is ignored.
struct NumberedName {
  std::string stem;
  std::optional<int64_t> number;
};
NumberedName split_number(std::string_view name);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_FILE_NAMES_H_
