#include "bundle/block_read.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "base/buffer.h"
#include "base/crc32c.h"
#include "base/parallel.h"
#include "io/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Gives the block's share of the tensor's checksum. That is linear: the exclusive or of its
// pieces' checksums, each shifted by the bytes that follow the piece.
absl::StatusOr<uint32_t> read_block(const BlockRead& read, const StridedBlock& block,
                                    Buffer& buffer) {
  // The spare line keeps the rows out of one another's cache sets.
  const size_t pitch = round_up(block.width, 128) + 64;
  TFCKPT_RETURN_IF_ERROR(buffer.grow_to(block.rows * pitch));
  const uint64_t row_bytes = read.copier->row_bytes();
  const CrcShift one_row(row_bytes);
  uint32_t crc = 0;
  for (size_t row = 0; row < block.rows; ++row) {
    const absl::Span<uint8_t> piece(buffer.data() + row * pitch, block.width);
    TFCKPT_RETURN_IF_ERROR(
        read_exactly(*read.file, "the file", read.offset + block.offset + row * row_bytes, piece));
    crc = one_row(crc) ^ crc32c_extend(0, piece.data(), piece.size());
  }
  read.copier->write_block(block, buffer.data(), pitch);
  const uint64_t end = block.offset + (block.rows - 1) * row_bytes + block.width;
  return CrcShift(read.size - end)(crc);
}

}  // namespace

bool is_worth_blocks(const BlockRead& read) {
  constexpr uint64_t kParts = 4;
  const uint64_t part = read.size / kParts;
  for (uint64_t i = 0; i < kParts; ++i) {
    if (!read.file->is_cached(read.offset + i * part, part)) return false;
  }
  return true;
}

absl::Status read_blocks(absl::Span<BlockRead> reads,
                         absl::FunctionRef<absl::Status(size_t, const absl::Status&)> explain,
                         const TransferOptions& options, Progress& progress) {
  if (reads.empty()) return absl::OkStatus();
  // The blocks of reads[i] are the tasks from first[i] on.
  std::vector<size_t> first = {0};
  for (const BlockRead& read : reads) first.push_back(first.back() + read.copier->block_count());

  const int threads = compute_threads(options.max_threads);
  std::vector<Buffer> buffers(static_cast<size_t>(threads));
  std::vector<std::atomic<uint32_t>> crcs(reads.size());
  TFCKPT_RETURN_IF_ERROR(parallel_for(first.back(), threads, [&](size_t task, int worker) {
    const auto after = std::upper_bound(first.begin(), first.end(), task);
    const auto i = static_cast<size_t>(after - first.begin()) - 1;
    const StridedBlock block = reads[i].copier->block(task - first[i]);
    const auto share = read_block(reads[i], block, buffers[static_cast<size_t>(worker)]);
    if (!share.ok()) return explain(i, share.status());
    crcs[i] ^= *share;
    progress.advance(block.rows * block.width);
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < reads.size(); ++i) reads[i].crc = crcs[i];
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
