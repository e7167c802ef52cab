// Reads wide column-major tensors a block at a time.
//
// A block takes a piece of each of many rows, so that every column of the tensor gets a long run.
// A request to the page cache costs little, and its pieces can be short. A disk wants long ones.

#ifndef TFCKPT_CHECKPOINT_V2_BLOCK_READ_H_
#define TFCKPT_CHECKPOINT_V2_BLOCK_READ_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/blocks.h"
#include "io/chunks.h"
#include "tensor/strided_copy.h"
#include "tfckpt/file_system.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

// A tensor or slice in a file, all of which goes to one view.
struct BlockRead {
  const ReadableFile* file = nullptr;
  uint64_t offset = 0;
  const StridedCopier* copier = nullptr;
  BlockGrid grid;
  // It seems to be in the page cache.
  bool cached = false;
  // The result: the CRC32C of the bytes.
  uint32_t crc = 0;
};

// None if read_ranges() does as well.
std::optional<BlockRead> plan_block_read(const ReadableFile& file, uint64_t offset,
                                         const StridedCopier& copier);

// `explain` gives the error to report when the read with that index has failed.
absl::Status read_blocks(absl::Span<BlockRead> reads,
                         absl::FunctionRef<absl::Status(size_t, const absl::Status&)> explain,
                         const TransferOptions& options, Progress& progress);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_V2_BLOCK_READ_H_
