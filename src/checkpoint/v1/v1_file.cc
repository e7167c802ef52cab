#include "checkpoint/v1/v1_file.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "checkpoint/file_names.h"
#include "format/sniff.h"
#include "format/v1/messages.h"
#include "io/files.h"
#include "io/path.h"
#include "io/url.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<V1File> V1File::open(FileSystem& fs, const std::string& path) {
  V1File table;
  table.path_ = path;
  TFCKPT_ASSIGN_OR_RETURN(table.file_, fs.open(path));
  TFCKPT_RETURN_IF_ERROR(annotate(table.read_block_list(), path));
  return table;
}

absl::Status V1File::read_block_list() {
  const auto read_range = [this](uint64_t offset, uint64_t count) {
    return read_bytes(*file_, path_, offset, count);
  };
  const uint64_t footer_size = std::min<uint64_t>(size(), kTableFooterBytes);
  TFCKPT_ASSIGN_OR_RETURN(const std::string tail, read_range(size() - footer_size, footer_size));
  if (!ends_like_table(tail)) {
    TFCKPT_ASSIGN_OR_RETURN(const auto start,
                            read_range(0, std::min<uint64_t>(size(), kSniffBytes)));
    if (const auto what = describe_foreign_file(start)) {
      return absl::DataLossError(cat("it is ", *what));
    }
  }
  TFCKPT_ASSIGN_OR_RETURN(const BlockHandle index, parse_table_footer(tail, size()));
  if (index.size > kMaxIndexBytes) {
    return absl::ResourceExhaustedError("its index block is larger than the limit of 1 GiB");
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::string stored,
                          read_range(index.offset, index.size + kBlockTrailerBytes));
  std::string scratch;
  TFCKPT_ASSIGN_OR_RETURN(const auto contents, unpack_block(stored, index.offset, scratch));
  TFCKPT_ASSIGN_OR_RETURN(blocks_, parse_index_block(contents, size()));
  return absl::OkStatus();
}

std::optional<size_t> V1File::block_of(std::string_view key) const {
  const auto found = std::partition_point(
      blocks_.begin(), blocks_.end(), [&](const DataBlock& block) { return block.limit < key; });
  if (found == blocks_.end()) return std::nullopt;
  return static_cast<size_t>(found - blocks_.begin());
}

absl::StatusOr<uint64_t> V1File::capacity(size_t block) const {
  return block_capacity(blocks_[block].handle, [this](uint64_t offset, absl::Span<uint8_t> out) {
    return read_exactly(*file_, path_, offset, out);
  });
}

absl::Status V1File::stream(size_t block, StreamedEntryVisitor visit) const {
  const auto read = [this](uint64_t offset, absl::Span<uint8_t> out) {
    return read_exactly(*file_, path_, offset, out);
  };
  return stream_block(blocks_[block].handle, read, visit);
}

absl::StatusOr<std::string> V1File::header() const {
  std::optional<std::string> value;
  const auto take = [&](std::string_view key, ByteStream& in,
                        uint64_t size) -> absl::StatusOr<bool> {
    if (!key.empty()) return false;
    if (size > kMaxIndexBytes) {
      return absl::ResourceExhaustedError("its list of tensors is larger than the limit of 1 GiB");
    }
    TFCKPT_RETURN_IF_ERROR(in.read(value.emplace(size, '\0').data(), size));
    return false;
  };
  if (!blocks_.empty()) TFCKPT_RETURN_IF_ERROR(stream(0, take));
  if (!value) return absl::DataLossError("it is a table, but lists no tensors under its empty key");
  return *std::move(value);
}

absl::StatusOr<bool> is_v1_file(FileSystem& fs, const std::string& path) {
  const absl::StatusOr<V1File> table = V1File::open(fs, path);
  if (!table.ok()) {
    const absl::Status& status = table.status();
    if (is_store_failure(path, status)) return status;
    if (absl::IsDataLoss(status) || absl::IsNotFound(status) ||
        absl::IsFailedPrecondition(status) || absl::IsPermissionDenied(status)) {
      return false;
    }
    return status;
  }
  // Damage further in is for whoever opens it to report.
  const absl::StatusOr<std::string> header = table->header();
  if (is_store_failure(path, header.status())) return header.status();
  return !header.ok() || !is_bundle_header(*header);
}

absl::StatusOr<std::vector<std::string>> find_v1_files(FileSystem& fs, const std::string& prefix) {
  std::vector<std::string> paths;
  const std::optional<V1Glob> glob = parse_v1_glob(base_name(prefix));
  if (!glob) {
    const absl::StatusOr<FileInfo> info = fs.stat(prefix);
    if (!info.ok() && !absl::IsNotFound(info.status())) return info.status();
    if (info.ok() && !info->is_directory) paths.push_back(prefix);
    return paths;
  }
  const std::string directory = directory_name(prefix);
  // Listing the directory for each checkpoint in it would take quadratic time. In a bucket,
  // though, each question takes as long as a listing.
  constexpr int kMostToAskFor = 1024;
  if (glob->shard_count && *glob->shard_count <= kMostToAskFor && url_root_length(prefix) == 0) {
    for (int shard = 0; shard < *glob->shard_count; ++shard) {
      std::string path = join_path(directory, v1_shard_path(glob->stem, shard, *glob->shard_count));
      const absl::Status found = fs.stat(path).status();
      if (found.ok()) paths.push_back(std::move(path));
      if (!found.ok() && !absl::IsNotFound(found)) return found;
    }
    return paths;
  }
  const absl::StatusOr<std::vector<std::string>> names = fs.list(or_current(directory));
  if (absl::IsNotFound(names.status())) return paths;
  TFCKPT_RETURN_IF_ERROR(names.status());
  for (const std::string& name : *names) {
    const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    if (!file || file->kind != CheckpointFile::kV1Shard) continue;
    if (name ==
        v1_shard_path(glob->stem, file->shard, glob->shard_count.value_or(file->shard_count))) {
      paths.push_back(join_path(directory, name));
    }
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace tfckpt::internal
