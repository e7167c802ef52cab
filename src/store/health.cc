#include "store/health.h"

#include <algorithm>
#include <utility>

#include "base/erase.h"
#include "base/hash_table.h"
#include "base/parallel.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "format/bundle/bundle_index.h"
#include "locate/run.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Of a long list, each save looks at so many of the newest, and so many of the others.
constexpr size_t kNewestToCheck = 16;
constexpr size_t kOthersToCheck = 16;

bool still_have_sizes(FileSystem& fs, const std::vector<StoredFile>& files) {
  return std::all_of(files.begin(), files.end(), [&](const StoredFile& file) {
    const absl::StatusOr<FileInfo> info = fs.stat(file.path);
    // A data file may end in padding.
    return info.ok() &&
           (ends_with(file.path, ".index") ? info->size == file.size : info->size >= file.size);
  });
}

absl::StatusOr<std::vector<StoredFile>> files_if_complete(FileSystem& fs,
                                                          const std::string& prefix) {
  TFCKPT_ASSIGN_OR_RETURN(const auto checkpoint, open_checkpoint(fs, prefix));
  TFCKPT_RETURN_IF_ERROR(checkpoint->check_complete());
  return checkpoint->files();
}

}  // namespace

std::vector<uint64_t> data_sizes_of(const Part& part, int shard_count) {
  std::vector<uint64_t> sizes(static_cast<size_t>(shard_count));
  for (const Piece& piece : part.pieces)
    lengthen_for(piece, sizes[static_cast<size_t>(piece.shard)]);
  return sizes;
}

int checkpoints_to_open_at_once(const RunDirectory& directory) {
  return directory.in_bucket ? 32 : 1;
}

// Those that take a place which another checkpoint could have had.
std::vector<std::string> HealthCache::choose(const std::vector<CheckpointRecord>& kept,
                                             std::string_view stem, bool all) {
  std::vector<std::string> chosen;
  std::vector<const CheckpointRecord*> others;
  for (auto record = kept.rbegin(); record != kept.rend(); ++record) {
    if (record->abandoned || (!record->listed && record->best_for.empty())) continue;
    if (!all && record->best_for.empty() && chosen.size() >= kNewestToCheck) {
      others.push_back(&*record);
    } else if (has_stem(record->name, stem)) {
      chosen.push_back(record->name);
    }
  }
  for (size_t i = 0; i < std::min(others.size(), kOthersToCheck); ++i) {
    const std::string& name = others[turn_++ % others.size()]->name;
    if (has_stem(name, stem)) chosen.push_back(name);
  }
  return chosen;
}

HashSet<std::string> HealthCache::find_incomplete(const RunDirectory& directory,
                                                  const std::vector<std::string>& names) {
  std::vector<std::string> unknown;
  for (const std::string& name : names) {
    const auto known = complete_.find(name);
    if (known == complete_.end() || !still_have_sizes(*directory.fs, known->second))
      unknown.push_back(name);
  }
  forget(unknown);

  std::vector<absl::StatusOr<std::vector<StoredFile>>> found(unknown.size());
  parallel_for(unknown.size(), checkpoints_to_open_at_once(directory),
               [&](size_t i, int /*worker*/) {
                 found[i] = files_if_complete(*directory.fs, directory.path_of(unknown[i]));
                 return absl::OkStatus();
               })
      .IgnoreError();

  HashSet<std::string> incomplete;
  for (size_t i = 0; i < unknown.size(); ++i) {
    if (found[i].ok()) complete_[unknown[i]] = *std::move(found[i]);
    if (found[i].ok() || !is_damage(found[i].status())) continue;
    warn("unlisting a damaged checkpoint: ", found[i].status().message());
    incomplete.insert(unknown[i]);
  }
  return incomplete;
}

Retained HealthCache::retain_complete(const RunDirectory& directory, const RetentionPolicy& policy,
                                      const std::string& latest,
                                      std::vector<CheckpointRecord> records,
                                      double last_preserved) {
  // What people delete by hand is never forgotten otherwise.
  if (complete_.size() > 2 * records.size()) complete_.clear();
  const std::string stem = split_number(latest).stem;
  HashSet<std::string> checked = {latest};
  for (size_t round = 0;; ++round) {
    Retained retained = retain(policy, stem, records, last_preserved);
    if (retained.to_delete.empty()) return retained;

    std::vector<std::string> to_check = choose(retained.records, stem, thorough_ || round > 0);
    // Each round passes over all the records, so after a few it looks at all that could move up.
    constexpr size_t kCarefulRounds = 4;
    if (round == kCarefulRounds)
      to_check.insert(to_check.end(), retained.to_delete.begin(), retained.to_delete.end());
    erase_where(to_check, [&](const std::string& name) { return !checked.insert(name).second; });

    const HashSet<std::string> incomplete = find_incomplete(directory, to_check);
    if (incomplete.empty()) return retained;
    for (CheckpointRecord& record : records) {
      if (incomplete.contains(record.name)) abandon(record);
    }
  }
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

void HealthCache::forget(const std::vector<std::string>& names) {
  for (const std::string& name : names) complete_.erase(name);
}

}  // namespace tfckpt::internal
