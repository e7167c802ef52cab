// Reads and checksums many ranges of files at once. Long ranges are split between
// threads, and short ones that lie close together share a request.

#ifndef TFCKPT_IO_CHUNKED_READER_H_
#define TFCKPT_IO_CHUNKED_READER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "io/chunks.h"
#include "tfckpt/file_system.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

struct ReadRange {
  const ReadableFile* file = nullptr;
  uint64_t offset = 0;
  uint64_t size = 0;
  // Where the bytes go. If null, they go to RangeSink::take().
  uint8_t* destination = nullptr;
  // How many bytes take() would like at a time; 0 for what suits the cache.
  uint32_t preferred_bytes = 0;
  // The result: the CRC32C of the bytes.
  uint32_t crc = 0;
  // Without it, `crc` means nothing.
  bool wants_crc = true;
};

// Both methods are called from any thread, several at once.
class RangeSink {
 public:
  // Gets a part of a range, which it may overwrite. `offset` counts from the
  // range's start, and is a multiple of kStepBytes.
  virtual absl::Status take(size_t range, uint64_t offset, absl::Span<uint8_t> bytes) = 0;

  // Gives the error to report when reading a range has failed. `cause` may name no file.
  virtual absl::Status explain(size_t range, const absl::Status& cause) = 0;

 protected:
  ~RangeSink() = default;
};

// The ranges may come in any order, and may overlap. What is not in the page cache
// is read past it, if the options and the file allow.
absl::Status read_ranges(absl::Span<ReadRange> ranges, RangeSink& sink,
                         const TransferOptions& options, Progress& progress);

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_CHUNKED_READER_H_
