// ChunkedWriter::append_rows().
//
// Rows start anywhere, but a direct write needs whole pages. So a block writes each of its rows
// from the page boundary before its first byte to the one before its end, and what it leaves
// goes with the next block of that row, or the first of the next row. For that it also fetches a
// margin of one page before each of its rows.

#include <algorithm>
#include <atomic>
#include <vector>

#include "base/crc32c.h"
#include "base/parallel.h"
#include "io/chunked_writer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kMargin = kDirectIoAlignment;

// Puts the block at `out`, and a margin before each of its rows. `before` is the margin of the
// grid's very first row.
void fill_with_margins(const BlockGrid& grid, const Block& block, BlockFiller fill,
                       const std::vector<uint8_t>& before, uint8_t* out, size_t pitch) {
  if (block.column > 0) {
    fill({block.row, block.rows, block.column - kMargin, block.width + kMargin}, out - kMargin,
         pitch);
    return;
  }
  fill(block, out, pitch);
  const size_t top = block.row == 0 ? 1 : 0;
  if (top == 1) std::copy(before.begin(), before.end(), out - before.size());
  fill({block.row + top - 1, block.rows - top, grid.row_bytes - kMargin, kMargin},
       out + top * pitch - kMargin, pitch);
}

}  // namespace

absl::StatusOr<uint32_t> ChunkedWriter::append_rows(const BlockGrid& grid, BlockFiller fill,
                                                    Progress& progress) {
  // Writes the tail out, all but its last partial page.
  TFCKPT_RETURN_IF_ERROR(append_chunks({}, size(), no_filler, progress));
  const uint64_t start = size();
  const uint64_t end = start + grid.bytes();
  TFCKPT_RETURN_IF_ERROR(reserve(end));

  const size_t pitch = direct_pitch(grid);
  const size_t buffer_bytes = direct_buffer_bytes(grid);
  const int threads = disk_threads(max_threads_, buffer_bytes);
  buffers_.resize(static_cast<size_t>(threads));
  std::atomic<uint32_t> crc{0};
  std::vector<uint8_t> new_tail;
  const auto write_block = [&](size_t i, int worker) {
    const Block block = grid[i];
    Buffer& buffer = buffers_[static_cast<size_t>(worker)];
    TFCKPT_RETURN_IF_ERROR(buffer.grow_to(buffer_bytes));
    uint64_t at = start + grid.offset_of(block);
    uint8_t* row = buffer.data() + kMargin + at % kDirectIoAlignment;
    fill_with_margins(grid, block, fill, unwritten_tail_, row, pitch);
    for (size_t left = block.rows; left > 0; --left, at += grid.row_bytes, row += pitch) {
      const uint64_t from = round_down(at, kDirectIoAlignment);
      const uint64_t to = round_down(at + block.width, kDirectIoAlignment);
      const uint8_t* const pages = row - (at - from);
      const bool last = at + block.width == end;
      if (last) new_tail.assign(pages + (to - from), pages + (end - from));

      const uint64_t own_from = std::max(from, start);
      const uint64_t own_to = last ? end : to;
      crc ^= CrcShift(end - own_to)(crc32c_extend(0, pages + (own_from - from), own_to - own_from));
      TFCKPT_RETURN_IF_ERROR(write_pages(from, {pages, to - from}));
    }
    progress.advance(block.rows * block.width);
    return absl::OkStatus();
  };
  TFCKPT_RETURN_IF_ERROR(parallel_for(grid.count(), threads, write_block));
  written_ = round_down(end, kDirectIoAlignment);
  unwritten_tail_ = std::move(new_tail);
  return crc.load();
}

}  // namespace tfckpt::internal
