#include "store/health.h"

#include <algorithm>
#include <utility>

#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::Status HealthCache::check(const RunDirectory& directory, const std::string& name) {
  const auto unchanged = [&](const StoredFile& file) {
    const absl::StatusOr<FileInfo> info = directory.fs->stat(file.path);
    // A data file may end in padding.
    return info.ok() &&
           (ends_with(file.path, ".index") ? info->size == file.size : info->size >= file.size);
  };
  if (const auto known = complete_.find(name); known != complete_.end()) {
    if (std::all_of(known->second.begin(), known->second.end(), unchanged)) return absl::OkStatus();
    complete_.erase(known);
  }
  TFCKPT_ASSIGN_OR_RETURN(const auto checkpoint,
                          open_checkpoint(*directory.fs, directory.path_of(name)));
  TFCKPT_RETURN_IF_ERROR(checkpoint->check_complete());
  complete_[name] = checkpoint->files();
  return absl::OkStatus();
}

void HealthCache::remember(const RunDirectory& directory, const std::string& name,
                           const std::vector<uint64_t>& data_sizes) {
  complete_.erase(name);
  const std::string prefix = directory.path_of(name);
  const absl::StatusOr<FileInfo> index = directory.fs->stat(index_path(prefix));
  if (!index.ok()) return;
  std::vector<StoredFile> files = {{index_path(prefix), index->size}};
  const auto shard_count = static_cast<int>(data_sizes.size());
  for (int shard = 0; shard < shard_count; ++shard) {
    files.push_back(
        {shard_path(prefix, shard, shard_count), data_sizes[static_cast<size_t>(shard)]});
  }
  complete_[name] = std::move(files);
}

void HealthCache::trim(const Inventory& inventory) {
  HashMap<std::string, std::vector<StoredFile>> kept;
  for (const CheckpointRecord& record : inventory.records) {
    const auto found = complete_.find(record.name);
    if (found != complete_.end()) kept.emplace(record.name, found->second);
  }
  complete_ = std::move(kept);
}

}  // namespace tfckpt::internal
