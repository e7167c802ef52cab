#include "checkpoint/v2/v2_checkpoint.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/file_names.h"
#include "format/table/table.h"
#include "io/files.h"
#include "tensor/boxes.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Also gives a hash of the file's bytes, if there is a place for it.
absl::StatusOr<BundleIndex> load_index(const ReadableFile& file, const std::string& path,
                                       size_t* hash) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string bytes, read_file(file, path, kMaxIndexBytes));
  if (hash != nullptr) *hash = std::hash<std::string>()(bytes);
  absl::StatusOr<BundleIndex> index = BundleIndex::decode(bytes);
  if (!index.ok()) return annotate(index.status(), cat("cannot use the index ", path));
  return index;
}

bool has_hash(FileSystem& fs, const std::string& path, size_t hash) {
  const absl::StatusOr<std::string> bytes = read_file(fs, path, kMaxIndexBytes);
  return bytes.ok() && std::hash<std::string>()(*bytes) == hash;
}

}  // namespace

// A checkpoint loses its index before its data, whether it is pruned or replaced. So if
// the index is still in place once the shards are open, they are its own, and any that
// is missing is really lost. Holding it open keeps its inode from being used again.
//
// On some mounts a file's time or inode changes by itself. So from the second attempt on, an index
// also counts as still in place if it has the same bytes.
absl::StatusOr<std::shared_ptr<const V2Checkpoint>> V2Checkpoint::open(FileSystem& fs,
                                                                       const std::string& prefix) {
  constexpr int kAttempts = 5;
  const std::string path = index_path(prefix);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const absl::StatusOr<std::unique_ptr<ReadableFile>> file = fs.open(path);
    if (attempt > 0 && absl::IsNotFound(file.status())) break;
    if (!file.ok()) return file.status();
    const FileInfo opened = (*file)->info();
    size_t hash = 0;
    TFCKPT_ASSIGN_OR_RETURN(BundleIndex index,
                            load_index(**file, path, attempt > 0 ? &hash : nullptr));
    const int at_once = std::max((*file)->preferred_requests().in_flight, 1);
    TFCKPT_ASSIGN_OR_RETURN(ShardFiles shards, ShardFiles::open(fs, prefix, index, at_once));

    const absl::StatusOr<FileInfo> now = fs.stat(path);
    if (!now.ok() && !absl::IsNotFound(now.status())) return now.status();
    if (now.ok() && (is_unchanged(opened, *now) || (attempt > 0 && has_hash(fs, path, hash)))) {
      return std::make_shared<const V2Checkpoint>(prefix, opened.size, std::move(index),
                                                  std::move(shards));
    }
  }
  return absl::AbortedError(
      cat(path, " was deleted or replaced while its checkpoint was being opened; try again"));
}

V2Checkpoint::V2Checkpoint(std::string prefix, uint64_t index_size, BundleIndex index,
                           ShardFiles shards)
    : prefix_(std::move(prefix)),
      index_size_(index_size),
      index_(std::move(index)),
      shards_(std::move(shards)) {}

StoredTensor V2Checkpoint::describe(size_t tensor) const {
  StoredTensor stored{std::string(name(tensor)), dtype(tensor), shape(tensor), 0, {}};
  if (index_.slices(tensor).empty()) stored.bytes = index_.placement(tensor).size;
  for (const StoredSlice& slice : index_.slices(tensor)) {
    stored.bytes += slice.placement.size;
    stored.slices.push_back(slice.box);
  }
  return stored;
}

std::vector<StoredFile> V2Checkpoint::files() const {
  std::vector<StoredFile> files = {{index_path(prefix_), index_size_}};
  files.insert(files.end(), shards_.found().begin(), shards_.found().end());
  return files;
}

absl::Status V2Checkpoint::check_backed(size_t tensor, const std::optional<Box>& box) const {
  if (index_.slices(tensor).empty()) return shards_.check(name(tensor), index_.placement(tensor));

  // Entries may share bytes, but not so that a small file stands for a vast tensor.
  const uint64_t most_bytes = shards_.total_size() + (uint64_t{64} << 20);
  const Box wanted = box ? *box : Box::whole(shape(tensor));
  int64_t covered = 0;
  uint64_t bytes = 0;
  for (const StoredSlice& slice : index_.slices(tensor)) {
    const int64_t shared = shared_elements(slice.box, wanted);
    if (shared == 0) continue;
    TFCKPT_RETURN_IF_ERROR(shards_.check(name(tensor), slice.placement));
    covered += shared;
    bytes += slice.placement.size;
    if (bytes > most_bytes) {
      return absl::DataLossError(cat("the slices of tensor ", quote(name(tensor)), " in ",
                                     printable(index_path(prefix_)), " claim far more than the ",
                                     shards_.total_size(), " bytes that the data files have"));
    }
  }
  if (covered == wanted.shape.num_elements()) return absl::OkStatus();
  return absl::DataLossError(cat("the slices of tensor ", quote(name(tensor)), " in ",
                                 printable(index_path(prefix_)), " hold ", covered, " of the ",
                                 wanted.shape.num_elements(), " elements of ", wanted.to_string()));
}

bool V2Checkpoint::holds_plainly(size_t tensor, DType dtype, const Shape& shape) const {
  const absl::Span<const int64_t> sizes = index_.sizes(tensor);
  return index_.dtype(tensor) == dtype && !holds_strings(dtype) && !index_.big_endian() &&
         std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end()) &&
         index_.slices(tensor).empty() &&
         shards_.check(name(tensor), index_.placement(tensor)).ok();
}

absl::StatusOr<Tensor> V2Checkpoint::map(size_t tensor, const TransferOptions& options) const {
  const Placement& placement = index_.placement(tensor);
  if (!index_.slices(tensor).empty() || index_.big_endian() || placement.size == 0 ||
      !suits_elements(placement.offset, dtype(tensor))) {
    return Checkpoint::map(tensor, options);
  }
  TFCKPT_RETURN_IF_ERROR(shards_.check(name(tensor), placement));

  const absl::StatusOr<std::shared_ptr<const uint8_t>> mapping =
      mappings_.of(*shards_.of(placement).file);
  if (absl::IsUnimplemented(mapping.status())) return Checkpoint::map(tensor, options);
  if (!mapping.ok()) return shards_.explain(name(tensor), placement, mapping.status());
  bool verified = false;
  {
    const os::MutexLock lock(map_mutex_);
    verified = verified_for_mapping_.count(tensor) != 0;
  }
  if (!verified) {
    // Reading, unlike touching the mapping, turns a bad disk into a status. Going
    // through the page cache leaves there the very pages that the mapping shows.
    TransferOptions cached = options;
    cached.direct_io = false;
    TFCKPT_RETURN_IF_ERROR(read({{tensor, nullptr}}, cached));
    const os::MutexLock lock(map_mutex_);
    verified_for_mapping_.insert(tensor);
  }
  return Tensor::adopt(dtype(tensor), shape(tensor), {*mapping, mapping->get() + placement.offset});
}

}  // namespace tfckpt::internal
