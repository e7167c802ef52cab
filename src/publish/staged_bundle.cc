#include "publish/staged_bundle.h"

#include <utility>

#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "io/bucket/bucket_file_system.h"
#include "io/files.h"
#include "io/path.h"
#include "publish/removal.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status create_empty_file(FileSystem& fs, const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file, fs.create(path));
  return file->close();
}

}  // namespace

absl::StatusOr<int> unused_shard_count(FileSystem& fs, const std::string& prefix, size_t needed) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<ShardName> existing, shards_on_disk(fs, prefix));
  HashSet<int> taken = {0};
  for (const ShardName& shard : existing) taken.insert(shard.shard_count);
  int count = static_cast<int>(needed);
  while (taken.contains(count)) ++count;
  return count;
}

StagedBundle::StagedBundle(FileSystem& fs, std::string prefix, std::vector<std::string> shards)
    : fs_(fs), prefix_(std::move(prefix)), shards_(std::move(shards)) {}

StagedBundle::StagedBundle(StagedBundle&& other) noexcept
    : fs_(other.fs_),
      prefix_(std::move(other.prefix_)),
      shards_(std::exchange(other.shards_, {})),
      meta_(std::exchange(other.meta_, {})),
      index_(std::exchange(other.index_, {})),
      published_(other.published_) {}

StagedBundle::~StagedBundle() { discard(); }

void StagedBundle::discard() {
  if (!published_) {
    for (const std::string& path : std::exchange(shards_, {})) remove_quietly(fs_, path);
  }
  if (!index_.empty()) remove_quietly(fs_, std::exchange(index_, {}));
  if (!meta_.empty()) remove_quietly(fs_, std::exchange(meta_, {}));
}

absl::StatusOr<StagedBundle> StagedBundle::stage(FileSystem& fs, std::string prefix, Part part,
                                                 int shard_count,
                                                 const std::optional<std::string>& meta) {
  StagedBundle bundle(fs, std::move(prefix), std::move(part.shards));
  for (int shard = 0; shard < shard_count; ++shard) {
    const std::string path = shard_path(bundle.prefix_, shard, shard_count);
    const auto i = static_cast<size_t>(shard);
    if (i < bundle.shards_.size() && bundle.shards_[i] == path) continue;
    TFCKPT_ASSIGN_OR_RETURN(const bool taken, exists(fs, path));
    if (taken) return absl::AbortedError(cat("somebody else has written ", path, " meanwhile"));
  }
  while (bundle.shards_.size() < static_cast<size_t>(shard_count)) {
    bundle.shards_.push_back(temporary_data_path(bundle.prefix_));
    TFCKPT_RETURN_IF_ERROR(create_empty_file(fs, bundle.shards_.back()));
  }

  TFCKPT_ASSIGN_OR_RETURN(const std::string index, encode_index(part, shard_count));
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
  const int shard_count = static_cast<int>(shards_.size());
  for (int shard = 0; shard < shard_count; ++shard) {
    std::string& path = shards_[static_cast<size_t>(shard)];
    std::string final_path = shard_path(prefix_, shard, shard_count);
    if (path == final_path) {
      if (is_bucket(fs_)) abort_uploads_of(path);
      continue;
    }
    if (absl::Status renamed = fs_.rename(path, final_path); !renamed.ok()) {
      remove_quietly(fs_, final_path);  // In case it took effect all the same.
      return renamed;
    }
    path = std::move(final_path);
  }
  TFCKPT_RETURN_IF_ERROR(sync_directory(fs_, directory));

  // A rename that reports an error may have happened. Unless the index is provably still
  // where it was, the data must stay. In a bucket that proves nothing, since a rename copies first.
  published_ = true;  // In case either call throws.
  absl::Status swapped = fs_.rename(index_, index_path(prefix_));
  published_ = swapped.ok() || is_bucket(fs_) || !fs_.stat(index_).ok();
  TFCKPT_RETURN_IF_ERROR(swapped);
  index_.clear();
  if (!meta_.empty()) {
    TFCKPT_RETURN_IF_ERROR(fs_.rename(meta_, meta_path(prefix_)));
    meta_.clear();
  }
  return sync_directory(fs_, directory);
}

}  // namespace tfckpt::internal
