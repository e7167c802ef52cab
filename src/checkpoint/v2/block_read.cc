#include "checkpoint/v2/block_read.h"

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

// `out` lies within its page as `offset` does, and the rest of its pages may be overwritten.
absl::Status read_past_cache(const ReadableFile& file, uint64_t offset, absl::Span<uint8_t> out) {
  const size_t lead = offset % kDirectIoAlignment;
  const size_t wanted = lead + out.size();
  const absl::StatusOr<size_t> count = read_directly(
      file, offset - lead, {out.data() - lead, round_up(wanted, kDirectIoAlignment)}, wanted);
  if (!count.ok() && !absl::IsUnimplemented(count.status())) return count.status();
  return count.value_or(0) >= wanted ? absl::OkStatus()
                                     : read_exactly(file, "the file", offset, out);
}

// Gives the block's share of the tensor's checksum. That is linear: the exclusive or of its
// pieces' checksums, each shifted by the bytes that follow the piece.
absl::StatusOr<uint32_t> read_block(const BlockRead& read, const Block& block, bool direct,
                                    Buffer& buffer) {
  const BlockGrid& grid = read.grid;
  const uint64_t start = read.offset + grid.offset_of(block);
  // The spare line keeps the rows out of one another's cache sets.
  const size_t pitch = direct ? direct_pitch(grid) : round_up(block.width, 128) + 64;
  TFCKPT_RETURN_IF_ERROR(buffer.grow_to(direct ? direct_buffer_bytes(grid) : block.rows * pitch));
  uint8_t* const first = buffer.data() + (direct ? start % kDirectIoAlignment : 0);
  const CrcShift one_row(grid.row_bytes);
  uint32_t crc = 0;
  for (size_t row = 0; row < block.rows; ++row) {
    const uint64_t at = start + row * grid.row_bytes;
    const absl::Span<uint8_t> piece(first + row * pitch, block.width);
    TFCKPT_RETURN_IF_ERROR(direct ? read_past_cache(*read.file, at, piece)
                                  : read_exactly(*read.file, "the file", at, piece));
    crc = one_row(crc) ^ crc32c_extend(0, piece.data(), piece.size());
  }
  read.copier->write_block(block, first, pitch);
  const uint64_t end = grid.offset_of(block) + (block.rows - 1) * grid.row_bytes + block.width;
  return CrcShift(grid.bytes() - end)(crc);
}

bool seems_cached(const ReadableFile& file, uint64_t offset, uint64_t size) {
  constexpr uint64_t kParts = 4;
  for (uint64_t i = 0; i < kParts; ++i) {
    if (!file.is_cached(offset + i * (size / kParts), size / kParts)) return false;
  }
  return true;
}

}  // namespace

std::optional<BlockRead> plan_block_read(const ReadableFile& file, uint64_t offset,
                                         const StridedCopier& copier) {
  std::optional<BlockGrid> grid = copier.memory_blocks();
  if (!grid || file.preferred_requests().bytes != 0) return std::nullopt;
  const bool cached = seems_cached(file, offset, grid->bytes());
  if (!cached) grid = copier.disk_blocks();
  if (!grid) return std::nullopt;
  return BlockRead{&file, offset, &copier, *grid, cached};
}

absl::Status read_blocks(absl::Span<BlockRead> reads,
                         absl::FunctionRef<absl::Status(size_t, const absl::Status&)> explain,
                         const TransferOptions& options, Progress& progress) {
  if (reads.empty()) return absl::OkStatus();
  // The blocks of reads[i] are the tasks from first[i] on.
  std::vector<size_t> first = {0};
  bool cached = true;
  for (const BlockRead& read : reads) {
    first.push_back(first.back() + read.grid.count());
    cached = cached && read.cached;
  }

  const int threads = cached ? compute_threads(options.max_threads)
                             : disk_threads(options.max_threads, kChunkBytes + kStepBytes);
  std::vector<Buffer> buffers(static_cast<size_t>(threads));
  std::vector<std::atomic<uint32_t>> crcs(reads.size());
  TFCKPT_RETURN_IF_ERROR(parallel_for(first.back(), threads, [&](size_t task, int worker) {
    const auto after = std::upper_bound(first.begin(), first.end(), task);
    const auto i = static_cast<size_t>(after - first.begin()) - 1;
    const Block block = reads[i].grid[task - first[i]];
    const bool direct = options.direct_io && !reads[i].cached;
    const auto share = read_block(reads[i], block, direct, buffers[static_cast<size_t>(worker)]);
    if (!share.ok()) return explain(i, share.status());
    crcs[i] ^= *share;
    progress.advance(block.rows * block.width);
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < reads.size(); ++i) reads[i].crc = crcs[i];
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
