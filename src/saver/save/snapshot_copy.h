// Copies many tensors into a snapshot, on several threads.

#ifndef TFCKPT_SAVER_SAVE_SNAPSHOT_COPY_H_
#define TFCKPT_SAVER_SAVE_SNAPSHOT_COPY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "tensor/strided_copy.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

class SnapshotCopy {
 public:
  // Notes that the view's bytes from `offset` on go to `to`. It keeps the view's memory alive.
  void add(const TensorView& view, uint64_t offset, uint8_t* to);

  // Copies all that was added, and lets go of the views.
  absl::Status run(int max_threads);

 private:
  struct Range {
    // Either the bytes themselves, or a copier and an offset.
    const uint8_t* from;
    Copier* copier;
    uint64_t offset;
    uint8_t* to;
    size_t size;
    // If not 0, this is a block of a StridedCopier, with that many rows of `size` bytes.
    size_t rows;
    size_t row_bytes;
  };

  void push(const Range& range);
  static absl::Status copy(const Range& range);

  std::vector<Range> ranges_;
  // A task is what one thread copies at a time. Task i ends before ranges_[task_ends_[i]].
  std::vector<size_t> task_ends_;
  size_t open_task_bytes_ = 0;
  std::vector<std::shared_ptr<const void>> owners_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_SNAPSHOT_COPY_H_
