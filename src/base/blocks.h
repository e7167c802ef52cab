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
  size_t count() const { return bands() * ((row_bytes + block_width - 1) / block_width); }

  // Down one strip, then the next, so that the same pages of a column-major tensor serve many.
  Block operator[](size_t index) const {
    const uint64_t row = index % bands() * block_rows;
    const uint64_t column = index / bands() * block_width;
    return {row, std::min<uint64_t>(block_rows, rows - row), column,
            std::min<uint64_t>(block_width, row_bytes - column)};
  }

  // Where a block starts among the bytes.
  uint64_t offset_of(const Block& block) const { return block.row * row_bytes + block.column; }

 private:
  size_t bands() const { return (rows + block_rows - 1) / block_rows; }
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_BLOCKS_H_
