#include "checkpoint/v2/frozen_shard.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "base/crc32c.h"
#include "base/text.h"
#include "checkpoint/v2/copier_bytes.h"
#include "checkpoint/v2/part_writer.h"
#include "checkpoint/v2/v2_checkpoint.h"
#include "format/bundle/string_coding.h"
#include "io/chunked_reader.h"
#include "io/files.h"
#include "os/mutex.h"
#include "tensor/nan_scan.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Where `previous` has exactly the tensor or slice of `view`; null if nowhere.
const Placement* find_placement(const V2Checkpoint& previous, const TensorView& view) {
  const std::optional<size_t> tensor = previous.find_exact(view.name);
  if (!tensor || previous.dtype(*tensor) != view.dtype || previous.shape(*tensor) != view.shape) {
    return nullptr;
  }
  const absl::Span<const StoredSlice> slices = previous.index().slices(*tensor);
  if (slices.empty()) {
    return view.held_shape() == view.shape ? &previous.index().placement(*tensor) : nullptr;
  }
  for (const StoredSlice& slice : slices) {
    if (view.box == slice.box) return &slice.placement;
  }
  return nullptr;
}

// Compares one data file with the views. Its errors are the reasons not to link.
class FrozenComparison final : RangeSink {
 public:
  FrozenComparison(const V2Checkpoint& previous, absl::Span<const TensorView* const> views,
                   bool find_nan)
      : previous_(previous), views_(views), find_nan_(find_nan), nan_(views.size()) {}

  // Whether one file holds these tensors, so aligned, and no others.
  bool locate(size_t alignment) {
    if (previous_.index().big_endian()) return false;
    uint64_t padded = 0;
    for (const TensorView* view : views_) {
      const uint64_t size = stored_size(*view);
      // An index leaves empty slices out, and where an empty tensor lies does not matter.
      const bool empty = size == 0 || (view->box && element_count(*view) == 0);
      const Placement* placement = empty ? &kNothing : find_placement(previous_, *view);
      if (placement == nullptr) return false;
      placements_.push_back(placement);
      padded += round_up(size, alignment);
      if (empty) continue;
      const Shard& shard = previous_.shards().of(*placement);
      if (shard_ == nullptr) shard_ = &shard;
      if (shard_ != &shard || placement->size != size || placement->offset % alignment != 0) {
        return false;
      }
    }
    return shard_ != nullptr && shard_->size <= padded;
  }

  absl::Status compare(const TransferOptions& options, Progress& progress) {
    std::vector<ReadRange> ranges(views_.size());
    for (size_t i = 0; i < views_.size(); ++i) {
      const Placement& placement = *placements_[i];
      if (placement.size == 0) continue;
      TFCKPT_RETURN_IF_ERROR(previous_.shards().check(views_[i]->name, placement));
      if (holds_strings(views_[i]->dtype)) {
        TFCKPT_RETURN_IF_ERROR(compare_strings(i));
        progress.advance(placement.size);
      } else {
        ranges[i] = {shard_->file.get(), placement.offset, placement.size, nullptr,
                     preferred_call_bytes(*views_[i])};
      }
    }
    TFCKPT_RETURN_IF_ERROR(read_ranges(absl::MakeSpan(ranges), *this, options, progress));
    for (size_t i = 0; i < views_.size(); ++i) {
      if (ranges[i].size == 0) continue;
      TFCKPT_RETURN_IF_ERROR(
          previous_.shards().check_crc(views_[i]->name, *placements_[i], ranges[i].crc));
    }
    return absl::OkStatus();
  }

  const Shard& shard() const { return *shard_; }
  absl::Status copier_failure() const {
    const os::MutexLock lock(mutex_);
    return copier_failure_;
  }

  std::vector<Piece> pieces() const {
    std::vector<Piece> pieces;
    pieces.reserve(views_.size());
    for (size_t i = 0; i < views_.size(); ++i) {
      const TensorView& view = *views_[i];
      const Placement& placement = *placements_[i];
      pieces.push_back({view.name, view.dtype, view.shape, view.box, 0, placement.offset,
                        placement.size, placement.masked_crc, nan_.found(i)});
    }
    return pieces;
  }

 private:
  static constexpr Placement kNothing{0, 0, 0, mask_crc(0)};

  absl::Status differs(size_t i) const {
    return absl::FailedPreconditionError(cat("the frozen variable ", quote(views_[i]->name),
                                             " differs from its copy in ", shard_->path,
                                             ", because it has changed or that file is damaged"));
  }

  absl::Status take(size_t i, uint64_t offset, absl::Span<uint8_t> bytes) override {
    const TensorView& view = *views_[i];
    if (find_nan_) nan_.look(i, view.dtype, offset, bytes);
    if (!view.copier) {
      const auto* present = static_cast<const uint8_t*>(view.data) + offset;
      return std::memcmp(present, bytes.data(), bytes.size()) == 0 ? absl::OkStatus() : differs(i);
    }
    // A second whole chunk for each worker would double the memory.
    TFCKPT_ASSIGN_OR_RETURN(const Buffer present,
                            Buffer::allocate(std::min(bytes.size(), 3 * kStepBytes)));
    for (size_t done = 0; done < bytes.size(); done += present.size()) {
      const size_t size = std::min(present.size(), bytes.size() - done);
      absl::Status status = copiers_.read(view, offset + done, {present.data(), size});
      if (!status.ok()) {
        const os::MutexLock lock(mutex_);
        copier_failure_.Update(status);
        return status;
      }
      if (std::memcmp(present.data(), bytes.data() + done, size) != 0) return differs(i);
    }
    return absl::OkStatus();
  }

  absl::Status explain(size_t i, const absl::Status& cause) override {
    return previous_.shards().explain(views_[i]->name, *placements_[i], cause);
  }

  absl::Status compare_strings(size_t i) {
    const TensorView& view = *views_[i];
    uint64_t offset = placements_[i]->offset;
    std::string stored;
    const auto compare_next = [&](std::string_view present) {
      for (; !present.empty(); present.remove_prefix(stored.size()), offset += stored.size()) {
        stored.resize(std::min(present.size(), kStepBytes));
        TFCKPT_RETURN_IF_ERROR(
            read_exactly(*shard_->file, shard_->path, offset, mutable_bytes_of(stored)));
        if (!starts_with(present, stored)) return differs(i);
      }
      return absl::OkStatus();
    };
    TFCKPT_ASSIGN_OR_RETURN(
        const uint32_t masked_crc,
        encode_strings(view.dtype,
                       {static_cast<const std::string*>(view.data), element_count(view)},
                       compare_next));
    return masked_crc == placements_[i]->masked_crc ? absl::OkStatus() : differs(i);
  }

  const V2Checkpoint& previous_;
  const absl::Span<const TensorView* const> views_;
  const bool find_nan_;
  NanScan nan_;
  std::vector<const Placement*> placements_;
  const Shard* shard_ = nullptr;
  CopierBytes copiers_;
  mutable os::Mutex mutex_;
  absl::Status copier_failure_ ABSL_GUARDED_BY(mutex_);
};

// A link is made by name, and the name may have passed to another file since it was opened.
absl::Status link_same_file(FileSystem& fs, const Shard& shard, const std::string& path) {
  // Whoever put the shard there may have been `cp`, which syncs nothing.
  if (const absl::Status synced = shard.file->sync(); !absl::IsUnimplemented(synced)) {
    TFCKPT_RETURN_IF_ERROR(synced);
  }
  if (absl::Status linking = fs.link(shard.path, path); !linking.ok()) {
    // It may have taken effect all the same, and the caller will now write under that name.
    if (!absl::IsUnimplemented(linking)) remove_quietly(fs, path);
    return linking;
  }
  const absl::StatusOr<FileInfo> linked = fs.stat(path);
  if (linked.ok() && is_unchanged(*linked, shard.file->info())) return absl::OkStatus();
  fs.remove(path).IgnoreError();
  return linked.ok() ? absl::AbortedError(cat(shard.path, " changed while it was being compared"))
                     : linked.status();
}

}  // namespace

absl::StatusOr<std::optional<Part>> link_frozen_shard(FileSystem& fs,
                                                      absl::Span<const TensorView* const> views,
                                                      const PartOptions& options,
                                                      Progress& progress) {
  if (options.previous_prefix.empty()) return std::nullopt;
  const auto previous = V2Checkpoint::open(fs, options.previous_prefix);
  if (!previous.ok()) return std::nullopt;
  FrozenComparison comparison(**previous, views, options.find_nan);
  if (!comparison.locate(options.alignment)) return std::nullopt;

  absl::Status status = comparison.compare(options.transfer, progress);
  TFCKPT_RETURN_IF_ERROR(comparison.copier_failure());
  if (status.ok()) {
    const std::string path = options.data_file(0);
    status = link_same_file(fs, comparison.shard(), path);
    if (status.ok()) return Part{{path}, comparison.pieces()};
  }
  if (!absl::IsUnimplemented(status))
    warn(status.message(), "; writing the frozen variables afresh");
  progress.restart();
  return std::nullopt;
}

}  // namespace tfckpt::internal
