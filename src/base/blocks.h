// Bytes seen as rows of one length, and cut into rectangles.

#ifndef TFCKPT_BASE_BLOCKS_H_
#define TFCKPT_BASE_BLOCKS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace tfckpt::internal {

// `width` bytes from `column` on, in each of `rows` rows from `row` on.
struct Block {
  uint64_t row = 0;
  size_t rows = 0;
  uint64_t column = 0;
  size_t width = 0;
};

// Blocks that cover the bytes exactly. Those at the far edges are smaller.
struct BlockGrid {
  uint64_t rows = 0;
  uint64_t row_bytes = 0;
  size_t block_rows = 1;
  size_t block_width = 1;

  uint64_t bytes() const { return rows * row_bytes; }
  size_t count() const { return blocks_down() * ((row_bytes + block_width - 1) / block_width); }

  // Blocks are numbered down one column of the grid, then the next, so that consecutive blocks of
  // a column-major tensor use the same pages.
  Block operator[](size_t index) const {
    const uint64_t row = index % blocks_down() * block_rows;
    const uint64_t column = index / blocks_down() * block_width;
    return {row, std::min<uint64_t>(block_rows, rows - row), column,
            std::min<uint64_t>(block_width, row_bytes - column)};
  }

  // Where a block starts among the bytes.
  uint64_t offset_of(const Block& block) const { return block.row * row_bytes + block.column; }

 private:
  size_t blocks_down() const { return (rows + block_rows - 1) / block_rows; }
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_BLOCKS_H_
