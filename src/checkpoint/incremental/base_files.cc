#include "checkpoint/incremental/base_files.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/buffer.h"
#include "base/crc32c.h"
#include "base/erase.h"
#include "base/parallel.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/v2/v2_checkpoint.h"
#include "io/chunked_writer.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Where a stored slice starts among the tensor's bytes. None unless it is whole rows of the tensor
// from the start of a unit on. It may reach past the end, if the table has shrunk since.
std::optional<uint64_t> start_in(const TrackedTensor& tensor, const Box& slice, uint64_t size) {
  const Piece& whole = tensor.whole;
  const Box held = whole.box ? *whole.box : Box::whole(whole.shape);
  if (slice == held) return size == whole.size ? std::optional<uint64_t>(0) : std::nullopt;
  const size_t rank = held.shape.rank();
  if (tensor.stored.unit() == whole.size || rank == 0 || slice.shape.rank() != rank)
    return std::nullopt;
  for (size_t axis = 1; axis < rank; ++axis) {
    if (slice.start[axis] != held.start[axis] || slice.shape[axis] != held.shape[axis])
      return std::nullopt;
  }
  const int64_t row = slice.start[0] - held.start[0];
  if (row < 0 || row >= held.shape[0] || size == 0 || size / 2 > whole.size) return std::nullopt;
  const uint64_t start =
      static_cast<uint64_t>(row) * (whole.size / static_cast<uint64_t>(held.shape[0]));
  return start % tensor.stored.unit() == 0 ? std::optional(start) : std::nullopt;
}

absl::Status rows_are_damaged(const TrackedTensor& tensor) {
  return absl::DataLossError(
      cat("the bytes of tensor ", quote(tensor.whole.name), " are not those that were written"));
}

absl::Status check_rows(TrackedTensor& tensor, uint64_t start, absl::Span<const uint8_t> bytes) {
  std::vector<ByteSpan> changed;
  tensor.stored.compare(start, bytes, changed);
  return changed.empty() ? absl::OkStatus() : rows_are_damaged(tensor);
}

// The checkpoints in the file's directory of which it is a data file.
std::vector<std::string> checkpoints_with(FileSystem& fs, const SharedFile& file) {
  const std::string directory = directory_name(file.path);
  std::set<std::string> found;
  for (const std::string& name :
       fs.list(or_current(directory)).value_or(std::vector<std::string>())) {
    const std::optional<CheckpointFile> other = parse_checkpoint_file(name);
    if (!other || other->kind != CheckpointFile::kShard) continue;
    const absl::StatusOr<FileInfo> info = fs.stat(join_path(directory, name));
    if (name == base_name(file.path) ||
        (info.ok() && info->inode != 0 && is_same_file(*info, file.info)))
      found.insert(other->prefix);
  }
  return {found.begin(), found.end()};
}

}  // namespace

bool BaseFiles::reopen(std::vector<SharedFile> files) {
  files_ = std::move(files);
  open_.resize(files_.size());
  return parallel_for(files_.size(), sharing_threads(fs_, options_.transfer),
                      [&](size_t i, int) {
                        TFCKPT_ASSIGN_OR_RETURN(open_[i], fs_.open(files_[i].path));
                        return is_unchanged(open_[i]->info(), files_[i].info)
                                   ? absl::OkStatus()
                                   : absl::AbortedError("");
                      })
      .ok();
}

absl::Status BaseFiles::read_back(const std::string& prefix) {
  files_.clear();
  open_.clear();
  for (TrackedTensor& tensor : tensors_) tensor.stored.extents.clear();
  const auto opened = V2Checkpoint::open(fs_, prefix);
  if (!opened.ok() || (*opened)->index().big_endian()) return absl::OkStatus();
  const V2Checkpoint& base = **opened;

  std::map<int, uint32_t> file_of_shard;
  std::vector<ByteSpan> windows;
  std::vector<absl::Status> faults;
  const auto adopt = [&](TrackedTensor& tensor, const Box& box, const Placement& placement) {
    const std::optional<uint64_t> start = start_in(tensor, box, placement.size);
    if (!start || (*start == 0 && placement.offset % options_.alignment != 0)) return;
    const Shard& shard = base.shards().of(placement);
    const auto [file, is_new] =
        file_of_shard.emplace(shard.id, static_cast<uint32_t>(files_.size()));
    if (is_new) {
      files_.push_back({shard.path, shard.file ? shard.file->info() : FileInfo()});
      open_.emplace_back(*opened, shard.file.get());
      windows.push_back({0, shard.size});
      // Whoever put the file there may have been `cp`, which syncs nothing.
      const absl::Status synced = shard.file ? shard.file->sync() : shard.status;
      faults.push_back(absl::IsUnimplemented(synced) ? absl::OkStatus() : synced);
    }
    absl::Status& fault = faults[file->second];
    if (fault.ok()) fault = base.shards().check(tensor.whole.name, placement);
    if (!fault.ok()) return;
    tensor.stored.extents.push_back({{*start, *start + placement.size},
                                     placement.offset,
                                     file->second,
                                     unmask_crc(placement.masked_crc)});
  };
  for (TrackedTensor& tensor : tensors_) {
    const std::optional<size_t> found = base.find_exact(tensor.whole.name);
    if (!found || base.dtype(*found) != tensor.whole.dtype) continue;
    const absl::Span<const StoredSlice> slices = base.index().slices(*found);
    if (slices.empty())
      adopt(tensor, Box::whole(base.shape(*found)), base.index().placement(*found));
    for (const StoredSlice& slice : slices) adopt(tensor, slice.box, slice.placement);
    std::vector<Extent>& extents = tensor.stored.extents;
    std::sort(extents.begin(), extents.end(),
              [](const Extent& a, const Extent& b) { return a.start < b.start; });
    tensor.stored.resize(extents.empty() ? 0 : extents.back().end);
  }

  const auto record = [](TrackedTensor& tensor, uint64_t start, absl::Span<const uint8_t> bytes) {
    tensor.stored.record(start, bytes);
    return absl::OkStatus();
  };
  TFCKPT_RETURN_IF_ERROR(visit_blocks(windows, false, record, faults));
  for (const TrackedTensor& tensor : tensors_) {
    // The checksum of strings is not that of their bytes. Damage there passes for a change.
    if (holds_strings(tensor.whole.dtype)) continue;
    for (const Extent& extent : tensor.stored.extents) {
      if (extent.crc != tensor.stored.crc_of(extent))
        faults[extent.file].Update(rows_are_damaged(tensor));
    }
  }
  give_up(faults);
  return absl::OkStatus();
}

absl::Status BaseFiles::check_next_part(absl::FunctionRef<absl::Status()> meanwhile) {
  uint64_t total = 0;
  for (const SharedFile& file : files_) total += file.info.size;
  std::vector<ByteSpan> windows;
  for (SharedFile& file : files_) {
    const auto [start, end] = next_part_to_check(fs_, file, total);
    windows.push_back({start, end});
  }
  std::vector<absl::Status> faults(files_.size());
  TFCKPT_RETURN_IF_ERROR(side_by_side(options_.transfer.max_threads, meanwhile, [&] {
    return visit_blocks(windows, true, check_rows, faults);
  }));
  give_up(faults);
  return absl::OkStatus();
}

void BaseFiles::drop_unused() {
  std::vector<bool> is_used(files_.size());
  for (const TrackedTensor& tensor : tensors_) {
    for (const Extent& extent : tensor.stored.extents) is_used[extent.file] = true;
  }
  std::vector<uint32_t> new_number(files_.size());
  uint32_t count = 0;
  for (size_t file = 0; file < files_.size(); ++file) {
    if (!is_used[file]) continue;
    std::swap(files_[count], files_[file]);
    std::swap(open_[count], open_[file]);
    new_number[file] = count++;
  }
  files_.resize(count);
  open_.resize(count);
  for (TrackedTensor& tensor : tensors_) {
    for (Extent& extent : tensor.stored.extents) extent.file = new_number[extent.file];
  }
}

// Reads the blocks that start within each file's window. An error of the read's or the visitor's
// goes to the file's entry in `faults`.
absl::Status BaseFiles::visit_blocks(absl::Span<const ByteSpan> windows, bool past_cache,
                                     BlockVisitor visit, std::vector<absl::Status>& faults) {
  // Whole blocks that lie together in a file.
  struct Blocks : Extent {
    TrackedTensor* tensor;
  };
  // By file, and by the chunk of the window in which they start.
  std::map<std::pair<uint32_t, uint64_t>, std::vector<Blocks>> by_chunk;
  for (TrackedTensor& tensor : tensors_) {
    for (const Extent& extent : tensor.stored.extents) {
      if (extent.file >= files_.size()) continue;
      const ByteSpan& window = windows[extent.file];
      const auto block_from = [&](uint64_t offset) {
        return std::min(tensor.stored.block_ceiling(extent.start + (offset - extent.offset)),
                        extent.end);
      };
      const uint64_t end = std::min(window.end, extent.offset + extent.size());
      for (uint64_t at = std::max(window.start, extent.offset); at < end;) {
        const uint64_t chunk = (at - window.start) / kChunkBytes;
        const uint64_t next = std::min(window.start + (chunk + 1) * kChunkBytes, end);
        const ByteSpan span{block_from(at), block_from(next)};
        at = next;
        if (span.size() == 0) continue;
        by_chunk[{extent.file, chunk}].push_back(
            {{span, extent.offset + (span.start - extent.start), extent.file, {}}, &tensor});
      }
    }
  }
  std::vector<const std::vector<Blocks>*> reads;
  reads.reserve(by_chunk.size());
  for (const auto& [chunk, blocks] : by_chunk) reads.push_back(&blocks);

  const int threads = disk_threads(options_.transfer.max_threads, kChunkBytes);
  std::vector<Buffer> buffers(static_cast<size_t>(threads));
  std::vector<absl::Status> outcomes(reads.size());
  TFCKPT_RETURN_IF_ERROR(parallel_for(reads.size(), threads, [&](size_t i, int worker) {
    const uint32_t file = reads[i]->front().file;
    uint64_t start = reads[i]->front().offset;
    uint64_t end = start;
    for (const Blocks& blocks : *reads[i]) {
      start = std::min(start, round_down(blocks.offset, kDirectIoAlignment));
      end = std::max(end, blocks.offset + blocks.size());
    }
    Buffer& buffer = buffers[static_cast<size_t>(worker)];
    TFCKPT_RETURN_IF_ERROR(buffer.grow_to(round_up(end - start, kDirectIoAlignment)));
    const bool direct =
        options_.transfer.direct_io && (past_cache || !open_[file]->is_cached(start, end - start));
    absl::Status& outcome = outcomes[i];
    outcome =
        read_pages(*open_[file], files_[file].path, start, {buffer.data(), end - start}, direct);
    for (const Blocks& blocks : *reads[i]) {
      if (!outcome.ok()) break;
      outcome = visit(*blocks.tensor, blocks.start,
                      {buffer.data() + (blocks.offset - start), blocks.size()});
    }
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < reads.size(); ++i) faults[reads[i]->front().file].Update(outcomes[i]);
  return absl::OkStatus();
}

void BaseFiles::give_up(const std::vector<absl::Status>& faults) {
  constexpr size_t kMostNamed = 20;
  for (size_t file = 0; file < faults.size(); ++file) {
    if (faults[file].ok()) continue;
    warn(files_[file].path,
         is_damage(faults[file]) ? " is damaged: " : " cannot be checked: ", faults[file].message(),
         ". It is a data file of ", quote_list(checkpoints_with(fs_, files_[file]), kMostNamed),
         "; this save does without it, and writes its part afresh");
  }
  for (TrackedTensor& tensor : tensors_)
    erase_where(tensor.stored.extents,
                [&](const Extent& extent) { return !faults[extent.file].ok(); });
}

absl::Status BaseFiles::copy(size_t file, const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(auto created, fs_.create(path));
  ChunkedWriter writer(std::move(created), options_.transfer);
  WriteRange all{0, files_[file].info.size, nullptr, kChunkBytes};
  const auto fill = [&](size_t /*range*/, uint64_t offset, absl::Span<uint8_t> out) {
    return read_exactly(*open_[file], files_[file].path, offset, out);
  };
  const TransferOptions unwatched;
  Progress progress(unwatched, 0);
  TFCKPT_RETURN_IF_ERROR(writer.append({&all, 1}, all.size, fill, progress));
  TFCKPT_RETURN_IF_ERROR(writer.finish());

  // One reason for a copy is that the file has been written to since it was checked.
  const std::string original = std::exchange(files_[file].path, path);
  TFCKPT_ASSIGN_OR_RETURN(open_[file], fs_.open(path));
  std::vector<ByteSpan> windows(files_.size());
  windows[file].end = all.size;
  std::vector<absl::Status> faults(files_.size());
  TFCKPT_RETURN_IF_ERROR(visit_blocks(windows, false, check_rows, faults));
  return annotate(faults[file], cat("cannot take the unchanged rows from ", original));
}

}  // namespace tfckpt::internal
