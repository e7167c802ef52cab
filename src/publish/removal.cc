#include "publish/removal.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/spelling.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A V1 checkpoint in one file has a name like any other file's, so only its content tells.
absl::StatusOr<bool> is_single_v1_file(FileSystem& fs, const std::string& path) {
  const auto checkpoint = open_checkpoint(fs, path);
  if (is_store_failure(path, checkpoint.status())) return checkpoint.status();
  return checkpoint.ok() && (*checkpoint)->format_version() == 1;
}

// Removes the named indexes, and then the other files but for those of an index that stays.
absl::Status remove_indexes_first(FileSystem& fs, const std::string& directory,
                                  const std::vector<std::string>& indexes,
                                  const std::vector<std::string>& others) {
  absl::Status failure;
  HashSet<std::string> still_whole;
  for (const std::vector<std::string>* names : {&indexes, &others}) {
    if (names->empty()) continue;
    for (const std::string& name : *names) {
      const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
      if (file && still_whole.contains(file->prefix)) continue;
      absl::Status removed = remove_if_present(fs, join_path(directory, name));
      if (is_store_failure(directory, removed)) return removed;
      if (!removed.ok() && names == &indexes && file) still_whole.insert(file->prefix);
      failure.Update(removed);
    }
    const absl::Status synced = sync_directory(fs, directory);
    failure.Update(synced);
    if (!synced.ok()) break;
  }
  return failure;
}

}  // namespace

absl::StatusOr<std::vector<ShardName>> shards_on_disk(FileSystem& fs, const std::string& prefix) {
  const std::string directory = directory_name(prefix);
  const std::string base = base_name(prefix);
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names, list_made_directory(fs, directory));
  TFCKPT_RETURN_IF_ERROR(check_spelling(fs, directory, names, NameOf::kCheckpoint, base));
  std::vector<ShardName> shards;
  for (const std::string& name : names) {
    if (!starts_with(name, base)) continue;
    const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    if (file && file->kind == CheckpointFile::kShard && file->prefix == base) {
      shards.push_back({join_path(directory, name), file->shard_count});
    }
  }
  return shards;
}

absl::StatusOr<size_t> delete_checkpoints(FileSystem& fs, const std::string& directory,
                                          const std::vector<std::string>& names) {
  if (names.empty()) return 0;
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> files, list_made_directory(fs, directory));
  return delete_checkpoints(fs, directory, names, files);
}

absl::StatusOr<size_t> delete_checkpoints(FileSystem& fs, const std::string& directory,
                                          const std::vector<std::string>& names,
                                          const std::vector<std::string>& files) {
  if (names.empty()) return 0;
  const HashSet<std::string> to_delete(names.begin(), names.end());
  HashSet<std::string> metas;
  for (const std::string& name : names) metas.insert(meta_path(name));

  std::vector<std::string> indexes;
  std::vector<std::string> others;
  // All their files start with this, which spares most others of a large directory the parsing.
  std::string_view common = names.front();
  for (const std::string& name : names) {
    // A V1 checkpoint's name has question marks where its files have digits.
    const auto same = [](char a, char b) { return a == b && a != '?'; };
    const auto end =
        std::mismatch(common.begin(), common.end(), name.begin(), name.end(), same).first;
    common = common.substr(0, static_cast<size_t>(end - common.begin()));
  }
  for (const std::string& name : files) {
    if (!starts_with(name, common) && !ends_with(name, ".meta")) continue;
    const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    if (file && to_delete.contains(file->prefix)) {
      (file->kind == CheckpointFile::kIndex ? indexes : others).push_back(name);
    } else if (metas.contains(name)) {
      others.push_back(name);
    } else if (to_delete.contains(name)) {
      TFCKPT_ASSIGN_OR_RETURN(const bool is_v1, is_single_v1_file(fs, join_path(directory, name)));
      if (is_v1) others.push_back(name);
    }
  }
  TFCKPT_RETURN_IF_ERROR(remove_indexes_first(fs, directory, indexes, others));
  return indexes.size() + others.size();
}

absl::Status delete_stray_shards(FileSystem& fs, const std::string& prefix) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<ShardName> shards, shards_on_disk(fs, prefix));
  HashSet<int> counts;
  for (const ShardName& shard : shards) counts.insert(shard.shard_count);
  if (counts.size() < 2) return absl::OkStatus();

  // Without a readable index nothing is provably stray.
  const auto checkpoint = open_checkpoint(fs, prefix);
  if (is_damage(checkpoint.status())) return absl::OkStatus();
  TFCKPT_RETURN_IF_ERROR(checkpoint.status());
  std::optional<int> in_use;
  for (const StoredFile& stored : (*checkpoint)->files()) {
    const std::optional<CheckpointFile> file = parse_checkpoint_file(base_name(stored.path));
    if (file && file->kind == CheckpointFile::kShard) in_use = file->shard_count;
  }
  if (!in_use) return (*checkpoint)->check_complete();

  std::vector<std::string> strays;
  for (const ShardName& shard : shards) {
    if (shard.shard_count != *in_use) strays.push_back(base_name(shard.path));
  }
  return remove_indexes_first(fs, directory_name(prefix), {}, strays);
}

}  // namespace tfckpt::internal
