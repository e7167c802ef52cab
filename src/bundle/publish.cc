#include "bundle/publish.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/text.h"
#include "bundle/checkpoint.h"
#include "bundle/file_names.h"
#include "bundle/find.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

struct ShardName {
  std::string path;
  int shard_count;
};

absl::StatusOr<std::vector<ShardName>> shards_on_disk(FileSystem& fs, const std::string& prefix) {
  const std::string directory = directory_name(prefix);
  const std::string base = base_name(prefix);
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names, fs.list(or_current(directory)));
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

absl::Status create_empty_file(FileSystem& fs, const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file, fs.create(path));
  return file->close();
}

// A V1 checkpoint in one file has a name like any other file's, so only its content tells.
bool is_single_v1_file(FileSystem& fs, const std::string& path) {
  const auto checkpoint = Checkpoint::open(fs, path);
  return checkpoint.ok() && (*checkpoint)->format_version() == 1;
}

absl::Status remove_durably(FileSystem& fs, const std::string& directory,
                            const std::vector<std::string>& paths) {
  if (paths.empty()) return absl::OkStatus();
  for (const std::string& path : paths) TFCKPT_RETURN_IF_ERROR(remove_if_present(fs, path));
  return sync_directory(fs, directory);
}

}  // namespace

StagedBundle::StagedBundle(FileSystem& fs, std::string prefix, std::vector<std::string> shards)
    : fs_(fs), prefix_(std::move(prefix)), shards_(std::move(shards)) {}

StagedBundle::StagedBundle(StagedBundle&& other) noexcept
    : fs_(other.fs_),
      prefix_(std::move(other.prefix_)),
      shards_(std::exchange(other.shards_, {})),
      meta_(std::exchange(other.meta_, {})),
      index_(std::exchange(other.index_, {})),
      replaces_(other.replaces_),
      published_(other.published_) {}

StagedBundle::~StagedBundle() { discard(); }

void StagedBundle::discard() {
  if (!published_) {
    for (const std::string& path : std::exchange(shards_, {})) fs_.remove(path).IgnoreError();
  }
  if (!index_.empty()) fs_.remove(std::exchange(index_, {})).IgnoreError();
  if (!meta_.empty()) fs_.remove(std::exchange(meta_, {})).IgnoreError();
}

absl::StatusOr<StagedBundle> StagedBundle::stage(FileSystem& fs, std::string prefix, Part part,
                                                 const std::optional<std::string>& meta) {
  StagedBundle bundle(fs, std::move(prefix), std::move(part.shards));
  TFCKPT_ASSIGN_OR_RETURN(bundle.replaces_, has_checkpoint(fs, bundle.prefix_));

  TFCKPT_ASSIGN_OR_RETURN(const std::vector<ShardName> existing,
                          shards_on_disk(fs, bundle.prefix_));
  absl::flat_hash_set<int> taken = {0};
  for (const ShardName& shard : existing) taken.insert(shard.shard_count);
  while (taken.contains(bundle.shard_count())) {
    bundle.shards_.push_back(temporary_path(bundle.prefix_ + ".data"));
    TFCKPT_RETURN_IF_ERROR(create_empty_file(fs, bundle.shards_.back()));
  }

  TFCKPT_ASSIGN_OR_RETURN(const std::string index, encode_index(part.pieces, bundle.shard_count()));
  bundle.index_ = temporary_path(index_path(bundle.prefix_));
  TFCKPT_RETURN_IF_ERROR(write_new_file(fs, bundle.index_, index));
  if (meta) {
    bundle.meta_ = temporary_path(meta_path(bundle.prefix_));
    TFCKPT_RETURN_IF_ERROR(write_new_file(fs, bundle.meta_, *meta));
  }
  return bundle;
}

absl::Status StagedBundle::publish() {
  const std::string directory = directory_name(prefix_);
  for (int shard = 0; shard < shard_count(); ++shard) {
    std::string& path = shards_[static_cast<size_t>(shard)];
    std::string final_path = shard_path(prefix_, shard, shard_count());
    if (absl::Status renamed = fs_.rename(path, final_path); !renamed.ok()) {
      fs_.remove(final_path).IgnoreError();  // In case it took effect all the same.
      return renamed;
    }
    path = std::move(final_path);
  }
  TFCKPT_RETURN_IF_ERROR(sync_directory(fs_, directory));

  // A rename that reports an error may have happened. Unless the index is provably still
  // where it was, the data must stay.
  absl::Status swapped = fs_.rename(index_, index_path(prefix_));
  published_ = swapped.ok() || !fs_.stat(index_).ok();
  TFCKPT_RETURN_IF_ERROR(swapped);
  index_.clear();
  if (!meta_.empty()) {
    TFCKPT_RETURN_IF_ERROR(fs_.rename(meta_, meta_path(prefix_)));
    meta_.clear();
  }
  return sync_directory(fs_, directory);
}

absl::StatusOr<size_t> delete_checkpoints(FileSystem& fs, const std::string& directory,
                                          const std::vector<std::string>& names) {
  if (names.empty()) return 0;
  const absl::flat_hash_set<std::string> doomed(names.begin(), names.end());
  absl::flat_hash_set<std::string> metas;
  for (const std::string& name : names) metas.insert(meta_path(name));

  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> files, fs.list(or_current(directory)));
  std::vector<std::string> indexes;
  std::vector<std::string> others;
  for (const std::string& name : files) {
    const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    if (file && doomed.contains(file->prefix)) {
      (file->kind == CheckpointFile::kIndex ? indexes : others)
          .push_back(join_path(directory, name));
    } else if (metas.contains(name) ||
               (doomed.contains(name) && is_single_v1_file(fs, join_path(directory, name)))) {
      others.push_back(join_path(directory, name));
    }
  }
  TFCKPT_RETURN_IF_ERROR(remove_durably(fs, directory, indexes));
  TFCKPT_RETURN_IF_ERROR(remove_durably(fs, directory, others));
  return indexes.size() + others.size();
}

absl::Status delete_stray_shards(FileSystem& fs, const std::string& prefix) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<ShardName> shards, shards_on_disk(fs, prefix));
  absl::flat_hash_set<int> counts;
  for (const ShardName& shard : shards) counts.insert(shard.shard_count);
  if (counts.size() < 2) return absl::OkStatus();

  // Without a readable index nothing is provably stray.
  const auto checkpoint = Checkpoint::open(fs, prefix);
  if (absl::IsNotFound(checkpoint.status()) || absl::IsDataLoss(checkpoint.status())) {
    return absl::OkStatus();
  }
  TFCKPT_RETURN_IF_ERROR(checkpoint.status());
  std::optional<int> in_use;
  for (const StoredFile& stored : (*checkpoint)->files()) {
    const std::optional<CheckpointFile> file = parse_checkpoint_file(base_name(stored.path));
    if (file && file->kind == CheckpointFile::kShard) in_use = file->shard_count;
  }
  if (!in_use) return (*checkpoint)->check_complete();

  std::vector<std::string> strays;
  for (const ShardName& shard : shards) {
    if (shard.shard_count != *in_use) strays.push_back(shard.path);
  }
  return remove_durably(fs, directory_name(prefix), strays);
}

}  // namespace tfckpt::internal
