#include "saver/save/snapshot_copy.h"

#include <algorithm>

#include "base/buffer.h"
#include "base/parallel.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Large enough to hide the cost of taking a task, small enough that threads end together.
constexpr size_t kCopyTaskBytes = size_t{4} << 20;

}  // namespace

void SnapshotCopy::add(const TensorView& view, uint64_t offset, uint8_t* to) {
  size_t most = kCopyTaskBytes;
  if (view.copier) {
    most = std::max(most, view.copier->preferred_bytes());
    most -= most % dtype_size(view.dtype);
    owners_.push_back(view.copier);
  }
  if (view.keep_alive) owners_.push_back(view.keep_alive);

  const StridedCopier* const strided = offset == 0 ? StridedCopier::of(view) : nullptr;
  if (const auto grid = strided ? strided->snapshot_blocks() : std::nullopt) {
    for (size_t i = 0; i < grid->count(); ++i) {
      const Block block = (*grid)[i];
      const uint64_t start = grid->offset_of(block);
      push({nullptr, view.copier.get(), start, to + start, block.width, block.rows,
            grid->row_bytes});
    }
    return;
  }
  const auto* data = static_cast<const uint8_t*>(view.data);
  for (const uint64_t end = byte_size(view); offset < end;) {
    const size_t size = std::min<uint64_t>(most, end - offset);
    push({data ? data + offset : nullptr, view.copier.get(), offset, to, size, 0, 0});
    offset += size;
    to += size;
  }
}

void SnapshotCopy::push(const Range& range) {
  ranges_.push_back(range);
  open_task_bytes_ += range.size * std::max<size_t>(range.rows, 1);
  if (open_task_bytes_ >= kCopyTaskBytes) {
    task_ends_.push_back(ranges_.size());
    open_task_bytes_ = 0;
  }
}

absl::Status SnapshotCopy::copy(const Range& range) {
  if (range.rows > 0) {
    const auto& strided = static_cast<const StridedCopier&>(*range.copier);
    strided.read_block_past_caches(
        {range.offset / range.row_bytes, range.rows, range.offset % range.row_bytes, range.size},
        range.to, range.row_bytes);
  } else if (range.copier != nullptr) {
    return range.copier->read(range.offset, {range.to, range.size});
  } else {
    streaming_copy(range.to, range.from, range.size);
  }
  return absl::OkStatus();
}

absl::Status SnapshotCopy::run(int max_threads) {
  if (open_task_bytes_ > 0) task_ends_.push_back(ranges_.size());
  absl::Status status =
      parallel_for(task_ends_.size(), compute_threads(max_threads), [&](size_t task, int) {
        for (size_t i = task == 0 ? 0 : task_ends_[task - 1]; i < task_ends_[task]; ++i) {
          TFCKPT_RETURN_IF_ERROR(copy(ranges_[i]));
        }
        return absl::OkStatus();
      });
  *this = SnapshotCopy();
  return status;
}

}  // namespace tfckpt::internal
