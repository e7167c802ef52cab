#include "checkpoint/v1/v1_catalog.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "base/parallel.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "format/v1/messages.h"
#include "tensor/boxes.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A shard lists only its own tensors, so a lost one would otherwise go unnoticed.
absl::Status check_all_v1_shards(const std::string& prefix, const std::vector<std::string>& paths) {
  const std::optional<V1Glob> glob = parse_v1_glob(prefix);
  if (!glob) return absl::OkStatus();
  std::vector<int> shards;
  int count = 0;
  for (const std::string& path : paths) {
    const CheckpointFile file = parse_checkpoint_file(path).value_or(CheckpointFile{});
    if (count != 0 && count != file.shard_count) {
      return absl::FailedPreconditionError(cat(prefix, " matches two checkpoints, of ", count,
                                               " and of ", file.shard_count,
                                               " shards; spell out the count"));
    }
    count = file.shard_count;
    shards.push_back(file.shard);
  }
  if (shards.size() == static_cast<size_t>(count)) return absl::OkStatus();
  std::sort(shards.begin(), shards.end());
  int missing = 0;
  for (const int shard : shards) missing += shard == missing ? 1 : 0;
  return absl::DataLossError(cat(v1_shard_path(glob->stem, missing, count), " is missing; only ",
                                 shards.size(), " of the checkpoint's ", count,
                                 " files are there"));
}

absl::StatusOr<std::vector<V1Listing>> read_v1_listing(const V1File& file) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string header, file.header());
  if (is_bundle_header(header)) {
    return absl::DataLossError(
        "it is the index of a checkpoint under another name; call it <prefix>.index, where the "
        "data files are <prefix>.data-*");
  }
  return parse_v1_listing(header);
}

// Which of the file's blocks can hold the slices that the listing puts in them.
absl::StatusOr<std::vector<bool>> find_backed_blocks(const V1File& file,
                                                     const std::vector<V1Listing>& listing) {
  constexpr uint64_t kLargest = std::numeric_limits<uint64_t>::max();
  std::vector<uint64_t> claimed(file.block_count());
  for (const V1Listing& tensor : listing) {
    const uint64_t element_bytes = std::max<uint64_t>(v1_element_bytes(tensor.dtype), 1);
    for (const ListedSlice& slice : tensor.slices) {
      const std::optional<size_t> block = file.block_of(slice.key);
      if (!block) continue;
      const uint64_t bytes = static_cast<uint64_t>(slice.box.shape.num_elements()) * element_bytes;
      claimed[*block] += std::min(bytes, kLargest - claimed[*block]);
    }
  }
  std::vector<bool> backed(claimed.size(), true);
  for (size_t block = 0; block < claimed.size(); ++block) {
    if (claimed[block] <= file.stored_size(block)) continue;
    TFCKPT_ASSIGN_OR_RETURN(const uint64_t capacity, file.capacity(block));
    backed[block] = claimed[block] <= capacity;
  }
  return backed;
}

absl::Status add_v1_tensors(const V1File& file, size_t file_number,
                            std::map<std::string, V1Tensor>& tensors) {
  TFCKPT_ASSIGN_OR_RETURN(std::vector<V1Listing> listing, read_v1_listing(file));
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<bool> backed, find_backed_blocks(file, listing));
  for (V1Listing& listed : listing) {
    V1Tensor& tensor =
        tensors.try_emplace(listed.name, V1Tensor{listed.name, listed.dtype, listed.shape, {}})
            .first->second;
    if (tensor.dtype != listed.dtype || tensor.shape != listed.shape) {
      return absl::DataLossError(cat("tensor ", quote(tensor.name), " is ",
                                     describe_type(listed.dtype, listed.shape), " here but ",
                                     describe_type(tensor.dtype, tensor.shape),
                                     " before; the files may belong to different checkpoints"));
    }
    for (ListedSlice& slice : listed.slices) {
      const std::optional<size_t> block = file.block_of(slice.key);
      tensor.slices.push_back({std::move(slice.box), std::move(slice.key), file_number,
                               block.value_or(0), block && backed[*block]});
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<V1Catalog> read_v1_catalog(FileSystem& fs, const std::string& prefix) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, find_v1_files(fs, prefix));
  if (paths.empty()) {
    return absl::NotFoundError(
        cat("there is no checkpoint ", prefix, ": ", index_path(prefix), " does not exist"));
  }
  TFCKPT_RETURN_IF_ERROR(check_all_v1_shards(prefix, paths));

  V1Catalog catalog;
  std::map<std::string, V1Tensor> tensors;
  std::vector<std::optional<V1File>> files(paths.size());
  const auto open = [&](size_t i) -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(V1File file, V1File::open(fs, paths[i]));
    files[i].emplace(std::move(file));
    return absl::OkStatus();
  };
  // The first file tells how far away they are.
  TFCKPT_RETURN_IF_ERROR(open(0));
  TFCKPT_RETURN_IF_ERROR(parallel_for(paths.size() - 1, files[0]->requests_at_once(),
                                      [&](size_t i, int /*worker*/) { return open(i + 1); }));
  for (size_t i = 0; i < paths.size(); ++i) {
    TFCKPT_RETURN_IF_ERROR(annotate(add_v1_tensors(*files[i], i, tensors), paths[i]));
    catalog.files.push_back(*std::move(files[i]));
  }
  catalog.tensors.reserve(tensors.size());
  std::vector<const Box*> boxes;
  for (auto& [name, tensor] : tensors) {
    boxes.clear();
    for (const V1Slice& slice : tensor.slices) boxes.push_back(&slice.box);
    if (absl::Status status = check_disjoint(boxes); !status.ok()) {
      if (absl::IsInvalidArgument(status)) status = absl::DataLossError(status.message());
      return annotate(status, cat("tensor ", quote(name), " in ", prefix));
    }
    catalog.tensors.push_back(std::move(tensor));
  }
  return catalog;
}

}  // namespace tfckpt::internal
