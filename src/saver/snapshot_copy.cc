#include "saver/snapshot_copy.h"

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

  const auto* data = static_cast<const uint8_t*>(view.data);
  for (const uint64_t end = byte_size(view); offset < end;) {
    const size_t size = std::min<uint64_t>(most, end - offset);
    ranges_.push_back({data ? data + offset : nullptr, view.copier.get(), offset, to, size});
    offset += size;
    to += size;
    open_task_bytes_ += size;
    if (open_task_bytes_ >= kCopyTaskBytes) {
      task_ends_.push_back(ranges_.size());
      open_task_bytes_ = 0;
    }
  }
}

absl::Status SnapshotCopy::run(int max_threads) {
  if (open_task_bytes_ > 0) task_ends_.push_back(ranges_.size());
  absl::Status status =
      parallel_for(task_ends_.size(), compute_threads(max_threads), [&](size_t task, int) {
        for (size_t i = task == 0 ? 0 : task_ends_[task - 1]; i < task_ends_[task]; ++i) {
          const Range& range = ranges_[i];
          if (range.copier != nullptr) {
            TFCKPT_RETURN_IF_ERROR(range.copier->read(range.offset, {range.to, range.size}));
          } else {
            streaming_copy(range.to, range.from, range.size);
          }
        }
        return absl::OkStatus();
      });
  *this = SnapshotCopy();
  return status;
}

}  // namespace tfckpt::internal
