#include "checkpoint/v2/shard_files.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/crc32c.h"
#include "base/format_text.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/file_names.h"
#include "format/sniff.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A writer leaves a shard or two unused. An index that claims many more is not asked about.
constexpr size_t kMostUnusedShards = 64;

template <typename Shards>
auto& shard_with_id(Shards& shards, int id) {
  return *std::partition_point(shards.begin(), shards.end(),
                               [id](const Shard& shard) { return shard.id < id; });
}

// Files that may be a missing shard under another name: a download that was cut off, a
// browser's "(1)", another shard count, or the data of an index that was renamed alone.
std::vector<std::string> shard_lookalikes(FileSystem& fs, const std::string& prefix,
                                          int shard_count) {
  absl::StatusOr<std::vector<std::string>> names =
      list_for_hint(fs, or_current(directory_name(prefix)));
  if (!names.ok()) return {};
  std::sort(names->begin(), names->end());
  const std::string base = base_name(prefix);
  std::vector<std::string> lookalikes;
  for (const std::string& name : *names) {
    if (name.find(".data-") == std::string::npos) continue;
    const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    if (!file || file->kind != CheckpointFile::kShard) {
      if (starts_with(name, base + ".") || starts_with(name, base + " "))
        lookalikes.push_back(name);
    } else if (file->prefix == base
                   ? file->shard_count != shard_count
                   : !std::binary_search(names->begin(), names->end(), index_path(file->prefix))) {
      lookalikes.push_back(name);
    }
  }
  return lookalikes;
}

std::optional<std::string> what_shard_really_is(const Shard& shard) {
  const auto start =
      read_bytes(*shard.file, shard.path, 0, std::min<uint64_t>(shard.size, kSniffBytes));
  return start.ok() ? describe_foreign_shard(*start) : std::nullopt;
}

}  // namespace

absl::StatusOr<ShardFiles> ShardFiles::open(FileSystem& fs, const std::string& prefix,
                                            const BundleIndex& index, int at_once) {
  ShardFiles files;
  const std::vector<int>& used = index.used_shards();
  files.shards_.resize(used.size());
  for (size_t i = 0; i < used.size(); ++i) files.shards_[i].id = used[i];
  const auto need = [&](const Placement& placement) {
    lengthen_for(placement, shard_with_id(files.shards_, placement.shard).needed);
  };
  for (size_t tensor = 0; tensor < index.tensor_count(); ++tensor) {
    if (index.slices(tensor).empty()) need(index.placement(tensor));
    for (const StoredSlice& slice : index.slices(tensor)) need(slice.placement);
  }

  TFCKPT_RETURN_IF_ERROR(parallel_for(used.size(), at_once, [&](size_t i, int /*worker*/) {
    Shard& shard = files.shards_[i];
    shard.path = shard_path(prefix, shard.id, index.shard_count());
    absl::StatusOr<std::unique_ptr<ReadableFile>> file = fs.open(shard.path);
    shard.status = file.status();
    if (file.ok()) shard.file = *std::move(file);
    if (absl::IsResourceExhausted(shard.status)) {
      return annotate(shard.status,
                      cat("cannot hold the ", used.size(), " shards of ", prefix, " open"));
    }
    const bool may_pass =
        absl::IsAborted(shard.status) || is_store_failure(shard.path, shard.status);
    return may_pass ? shard.status : absl::OkStatus();
  }));

  std::optional<std::string> remedy;
  for (Shard& shard : files.shards_) {
    if (shard.file) {
      shard.size = shard.file->info().size;
      files.found_.push_back({shard.path, shard.size});
      files.total_size_ += shard.size;
    } else if (absl::IsNotFound(shard.status)) {
      if (!remedy) {
        const std::vector<std::string> others = shard_lookalikes(fs, prefix, index.shard_count());
        remedy = others.empty() ? "copy or download it together with the index"
                                : cat("it may be one of ", quote_list(others, 3));
      }
      shard.status = absl::DataLossError(cat("the data file ", shard.path, " is missing (",
                                             shard.needed, " bytes expected); ", *remedy));
    }
  }

  if (static_cast<size_t>(index.shard_count()) - used.size() <= kMostUnusedShards) {
    for (int id = 0; id < index.shard_count(); ++id) {
      if (std::binary_search(used.begin(), used.end(), id)) continue;
      std::string path = shard_path(prefix, id, index.shard_count());
      const absl::StatusOr<FileInfo> info = fs.stat(path);
      if (is_store_failure(path, info.status())) return info.status();
      if (info.ok()) files.found_.push_back({std::move(path), info->size});
    }
  }
  std::sort(files.found_.begin(), files.found_.end(),
            [](const StoredFile& a, const StoredFile& b) { return a.path < b.path; });
  return files;
}

const Shard& ShardFiles::of(const Placement& placement) const {
  const auto id = static_cast<size_t>(placement.shard);
  if (id < shards_.size() && shards_[id].id == placement.shard) return shards_[id];
  return shard_with_id(shards_, placement.shard);
}

absl::Status ShardFiles::check(std::string_view tensor, const Placement& placement) const {
  const Shard& shard = of(placement);
  if (!shard.file) return annotate(shard.status, cat("cannot read tensor ", quote(tensor)));
  if (placement.size == 0 || placement.offset + placement.size <= shard.size) {
    return absl::OkStatus();
  }
  const std::optional<std::string> foreign = what_shard_really_is(shard);
  return absl::DataLossError(format_text(
      "cannot read tensor %s (offset %d, %d bytes): %s has %d bytes where %d are expected; it is "
      "%s",
      quote(tensor), placement.offset, placement.size, printable(shard.path), shard.size,
      shard.needed,
      foreign.value_or("truncated, as by an unfinished copy or download, or belongs to another "
                       "checkpoint")));
}

absl::Status ShardFiles::check_crc(std::string_view tensor, const Placement& placement,
                                   uint32_t crc) const {
  if (mask_crc(crc) == placement.masked_crc) return absl::OkStatus();
  return explain(tensor, placement,
                 absl::DataLossError(format_text(
                     "checksum mismatch: its bytes have CRC32C %08x but the index records %08x",
                     crc, unmask_crc(placement.masked_crc))));
}

absl::Status ShardFiles::explain(std::string_view tensor, const Placement& placement,
                                 const absl::Status& cause) const {
  const Shard& shard = of(placement);
  std::string message(cause.message());
  if (absl::IsDataLoss(cause)) {
    message += "; the file is ";
    message += what_shard_really_is(shard).value_or("damaged, or belongs to another checkpoint");
  }
  return annotate({cause.code(), message},
                  cat("tensor ", quote(tensor), " in ", shard.path, " (offset ", placement.offset,
                      ", ", placement.size, " bytes)"));
}

}  // namespace tfckpt::internal
