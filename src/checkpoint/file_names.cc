#include "checkpoint/file_names.h"

#include <cstddef>

#include "absl/strings/numbers.h"
#include "base/format_text.h"
#include "base/text.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kAnyShard = "-?????";

// Takes `ending` off the back of `name`, if it is there.
bool drop_ending(std::string_view& name, std::string_view ending) {
  if (!ends_with(name, ending)) return false;
  name.remove_suffix(ending.size());
  return true;
}

// The digits after the last dash of `name`; empty if anything else is there.
std::string_view digits_after_dash(std::string_view name) {
  size_t start = name.size();
  while (start > 0 && name[start - 1] >= '0' && name[start - 1] <= '9') --start;
  return start > 0 && name[start - 1] == '-' ? name.substr(start) : "";
}

// Takes a "-%05d" off the back of `name`.
bool drop_shard_number(std::string_view& name, int& number) {
  const std::string_view digits = digits_after_dash(name);
  if (digits.size() < 5 || (digits.size() > 5 && digits[0] == '0') ||
      !absl::SimpleAtoi(to_absl(digits), &number)) {
    return false;
  }
  name.remove_suffix(digits.size() + 1);
  return true;
}

}  // namespace

std::string index_path(std::string_view prefix) { return cat(prefix, ".index"); }

std::string shard_path(std::string_view prefix, int shard, int shard_count) {
  return format_text("%s.data-%05d-of-%05d", prefix, shard, shard_count);
}

std::string v1_shard_path(std::string_view stem, int shard, int shard_count) {
  return format_text("%s-%05d-of-%05d", stem, shard, shard_count);
}

std::string meta_path(std::string_view prefix) {
  const std::optional<V1Glob> glob = parse_v1_glob(prefix);
  return cat(glob ? glob->stem : prefix, ".meta");
}

std::optional<CheckpointFile> parse_checkpoint_file(std::string_view name) {
  if (drop_ending(name, ".index")) return CheckpointFile{CheckpointFile::kIndex, std::string(name)};
  if (drop_ending(name, ".meta")) return CheckpointFile{CheckpointFile::kMeta, std::string(name)};
  CheckpointFile file;
  if (!drop_shard_number(name, file.shard_count) || !drop_ending(name, "-of") ||
      !drop_shard_number(name, file.shard) || file.shard >= file.shard_count) {
    return std::nullopt;
  }
  if (drop_ending(name, ".data")) {
    file.kind = CheckpointFile::kShard;
    file.prefix = name;
  } else {
    file.kind = CheckpointFile::kV1Shard;
    file.prefix = format_text("%s%s-of-%05d", name, kAnyShard, file.shard_count);
  }
  return file;
}

std::optional<V1Glob> parse_v1_glob(std::string_view prefix) {
  V1Glob glob;
  if (!drop_ending(prefix, kAnyShard) && !drop_shard_number(prefix, glob.shard_count.emplace())) {
    return std::nullopt;
  }
  if (!drop_ending(prefix, "-of") || !drop_ending(prefix, kAnyShard)) return std::nullopt;
  glob.stem = prefix;
  return glob;
}

NumberedName split_number(std::string_view name) {
  const std::optional<V1Glob> glob = parse_v1_glob(name);
  if (glob) name = glob->stem;
  const std::string_view digits = digits_after_dash(name);
  int64_t number = 0;
  if (!absl::SimpleAtoi(to_absl(digits), &number)) return {std::string(name), std::nullopt};
  return {std::string(name.substr(0, name.size() - digits.size() - 1)), number};
}

}  // namespace tfckpt::internal
