// How a transfer is cut up, who works on it, and how it reports.
//
// A chunk is what one thread takes at a time, and the size of one request to the
// disk. Within it bytes move in steps that fit a core's own cache, so the checksum
// reads them from there and memory is crossed only once.

#ifndef TFCKPT_IO_CHUNKS_H_
#define TFCKPT_IO_CHUNKS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "base/blocks.h"
#include "os/mutex.h"
#include "tfckpt/file_system.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

inline constexpr size_t kChunkBytes = size_t{4} << 20;
inline constexpr size_t kStepBytes = size_t{256} << 10;
// Smaller transfers gain nothing from bypassing the page cache.
inline constexpr size_t kSmallestDirectTransfer = size_t{1} << 20;

constexpr uint64_t round_down(uint64_t value, uint64_t unit) { return value / unit * unit; }
constexpr uint64_t round_up(uint64_t value, uint64_t unit) {
  return round_down(value + unit - 1, unit);
}

// The chunk size when callbacks would like `preferred_bytes` bytes a call: a multiple of
// kStepBytes.
size_t chunk_bytes(size_t preferred_bytes);

// The pitch, or distance between the starts of rows, for a block in a buffer for direct I/O. If the
// first row has the same place in its page as in the file, then so has every row. It leaves a page
// to spare on either side of each.
inline size_t direct_pitch(const BlockGrid& grid) {
  return round_up(grid.block_width, kDirectIoAlignment) + 2 * kDirectIoAlignment +
         grid.row_bytes % kDirectIoAlignment;
}

// The size of that buffer, with a page before the first row. Less than a chunk would leave half of
// it on small pages, which a disk fills or drains far more slowly.
inline size_t direct_buffer_bytes(const BlockGrid& grid) {
  return std::max(kChunkBytes, kDirectIoAlignment + grid.block_rows * direct_pitch(grid));
}

// The number of threads for work that mostly waits for the disk, which wants several requests
// in flight however few the cores are. Together their chunks stay under 64 MiB.
int disk_threads(int max_threads, size_t chunk);

// Feeds TransferOptions::progress from any number of threads.
class Progress {
 public:
  Progress(const TransferOptions& options, uint64_t total)
      : report_(options.progress), total_(total) {}

  void advance(uint64_t bytes);

  // Makes the one report in which everything is done.
  void finish();

 private:
  const std::function<void(uint64_t, uint64_t)>& report_;
  const uint64_t total_;
  os::Mutex mutex_;
  uint64_t done_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_CHUNKS_H_
