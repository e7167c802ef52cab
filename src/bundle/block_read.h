// Reads wide column-major tensors from the page cache a block at a time.
//
// There a request costs little, so a block takes a piece of each of many rows, and every column
// of the tensor gets a long run. A disk wants long requests instead; see read_ranges().

#ifndef TFCKPT_BUNDLE_BLOCK_READ_H_
#define TFCKPT_BUNDLE_BLOCK_READ_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "io/chunks.h"
#include "tensor/strided_copy.h"
#include "tfckpt/file_system.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

// A whole tensor in a file.
struct BlockRead {
  const ReadableFile* file = nullptr;
  uint64_t offset = 0;
  uint64_t size = 0;
  // Its block_count() is not 0.
  const StridedCopier* copier = nullptr;
  // The result: the CRC32C of the bytes.
  uint32_t crc = 0;
};

// Whether so much of it seems to be in the page cache that blocks are the faster way.
bool is_worth_blocks(const BlockRead& read);

// `explain` gives the error to report when the read with that index has failed.
absl::Status read_blocks(absl::Span<BlockRead> reads,
                         absl::FunctionRef<absl::Status(size_t, const absl::Status&)> explain,
                         const TransferOptions& options, Progress& progress);

}  // namespace tfckpt::internal

#endif  // TFCKPT_BUNDLE_BLOCK_READ_H_
