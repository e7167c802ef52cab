// Appends to a new file in parallel.
//
// The file is cut into chunks with no regard for what lies in them. A worker copies
// a chunk's bytes into its own buffer, checksums that copy, and writes it, so the
// checksum is of what the file holds even if the source is changing. Chunks go past
// the page cache, or else their writeback is started at once; either way the final
// sync has little left to do. Bytes that do not fill a chunk, the tail, wait for the next call.
//
// If the file needs its writes in order, the workers still fill their chunks side by side, but
// take turns to write them.

#ifndef TFCKPT_IO_CHUNKED_WRITER_H_
#define TFCKPT_IO_CHUNKED_WRITER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/buffer.h"
#include "io/chunks.h"
#include "tfckpt/file_system.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

struct WriteRange {
  uint64_t offset = 0;
  uint64_t size = 0;
  // The bytes. If null, they come from the RangeFiller.
  const uint8_t* source = nullptr;
  // How many bytes the filler would like at a time; 0 for what suits the cache.
  uint32_t preferred_bytes = 0;
  // The result: the CRC32C of the bytes.
  uint32_t crc = 0;
};

// Fills `out` from `offset` within a range. It is called from any thread, several at
// once, for each byte once, and with cuts at any byte.
using RangeFiller =
    absl::FunctionRef<absl::Status(size_t range, uint64_t offset, absl::Span<uint8_t> out)>;

// Is shown a range's bytes as the file will hold them, while they are in the cache. It is called
// as a RangeFiller is.
using RangeObserver =
    absl::FunctionRef<void(size_t range, uint64_t offset, absl::Span<const uint8_t> bytes)>;

// Puts a block's rows in `out`, with their starts `pitch` bytes apart. It is called from any
// thread, several at once, and for some bytes twice.
using BlockFiller = absl::FunctionRef<void(const Block& block, uint8_t* out, size_t pitch)>;

// Use it from one thread at a time. After an error it can only be destroyed.
class ChunkedWriter {
 public:
  ChunkedWriter(std::unique_ptr<WritableFile> file, const TransferOptions& options)
      : file_(std::move(file)),
        max_threads_(options.max_threads),
        in_order_(file_->needs_writes_in_order()),
        direct_(options.direct_io && !in_order_) {}

  bool writes_in_order() const { return in_order_; }

  // Tells the file that it will reach at least `end`, so that it can claim the space or plan for
  // it. Long appends do that for themselves.
  absl::Status reserve(uint64_t end);

  // The file's size so far, counting the tail that is not written yet.
  uint64_t size() const { return written_ + unwritten_tail_.size(); }

  // Extends the file to `end` with the ranges, and zeros around them. They ascend, do
  // not overlap, and lie between size() and `end`. Work starts in ascending order.
  absl::Status append(absl::Span<WriteRange> ranges, uint64_t end, RangeFiller fill,
                      Progress& progress, RangeObserver observe = no_observer);

  // Appends the bytes and gives their CRC32C.
  absl::StatusOr<uint32_t> append(absl::Span<const uint8_t> bytes, Progress& progress);

  // Appends the grid's bytes a block at a time, and gives their CRC32C. The blocks' width is a
  // multiple of kDirectIoAlignment, and no more than a row's. Not if writes_in_order().
  absl::StatusOr<uint32_t> append_rows(const BlockGrid& grid, BlockFiller fill, Progress& progress);

  // Writes the tail, syncs and closes.
  absl::Status finish();

 private:
  static absl::Status no_filler(size_t /*range*/, uint64_t /*offset*/,
                                absl::Span<uint8_t> /*out*/) {
    return absl::OkStatus();
  }

  static void no_observer(size_t /*range*/, uint64_t /*offset*/,
                          absl::Span<const uint8_t> /*bytes*/) {}

  absl::Status append_chunks(absl::Span<WriteRange> ranges, uint64_t end, RangeFiller fill,
                             Progress& progress, RangeObserver observe = no_observer);
  absl::Status write_pages(uint64_t offset, absl::Span<const uint8_t> bytes);

  std::unique_ptr<WritableFile> file_;
  const int max_threads_;
  const bool in_order_;
  std::atomic<bool> direct_;
  bool can_reserve_ = true;
  uint64_t reserved_ = 0;
  // The bytes written so far: a multiple of kDirectIoAlignment.
  uint64_t written_ = 0;
  std::vector<uint8_t> unwritten_tail_;
  // One for each worker.
  std::vector<Buffer> buffers_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_CHUNKED_WRITER_H_
