// Moves a rectangle of elements between a strided tensor and its row-major form.
//
// A column is a run in the tensor's memory, and a row is a run in the row-major form. Bytes cross
// from one to the other in a tile that stays in the core's own cache, and both sides are touched in
// whole cache lines.

#ifndef TFCKPT_TENSOR_TRANSPOSER_H_
#define TFCKPT_TENSOR_TRANSPOSER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/types/span.h"
#include "os/cache.h"
#include "os/transpose.h"
#include "tensor/odometer.h"
#include "tensor/strided_copy.h"

namespace tfckpt::internal {

// Copies `count` elements, each side `stride` bytes apart.
template <int64_t kSize>
inline void copy_run(const uint8_t* from, int64_t from_stride, uint8_t* to, int64_t to_stride,
                     int64_t count) {
  if (from_stride == kSize && to_stride == kSize) {
    std::memcpy(to, from, static_cast<size_t>(count * kSize));
    return;
  }
  os::copy_elements<kSize>(from, from_stride, to, to_stride, count);
}

// Starts to fetch some bytes, which need not exist.
inline void prefetch_run(const uint8_t* begin, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += os::kCacheLineBytes) os::prefetch(begin + i);
  if (bytes > 0) os::prefetch(begin + bytes - 1);
}

// Starts to fetch the two cache lines that os::copy_past_caches() may fill only in part.
inline void prefetch_ends(const uint8_t* begin, int64_t bytes) {
  os::prefetch_to_write(begin);
  os::prefetch_to_write(begin + bytes - 1);
}

// Element j of line i goes to element i of line j. The lines of each side are a pitch apart.
template <int64_t kSize>
inline void transpose_lines(const uint8_t* from, int64_t from_pitch, uint8_t* to, int64_t to_pitch,
                            int64_t lines, int64_t length) {
  constexpr int64_t kSide = 16 / kSize;
  const int64_t squared_lines = lines - lines % kSide;
  const int64_t squared_length = length - length % kSide;
  for (int64_t i = 0; i < squared_lines; i += kSide) {
    for (int64_t j = 0; j < squared_length; j += kSide) {
      os::transpose_square<kSize>(from + i * from_pitch + j * kSize, from_pitch,
                                  to + j * to_pitch + i * kSize, to_pitch);
    }
  }
  for (int64_t j = squared_length; j < length; ++j) {
    copy_run<kSize>(from + j * kSize, from_pitch, to + j * to_pitch, kSize, squared_lines);
  }
  for (int64_t i = squared_lines; i < lines; ++i) {
    copy_run<kSize>(from + i * from_pitch, kSize, to + i * kSize, to_pitch, length);
  }
}

// Copies rows out of a tile a few at a time, past the caches.
struct TileDrain {
  // Goes on until `done` of `total` parts of the rows are out.
  void advance(int64_t done, int64_t total) {
    for (const int64_t end = std::min(rows, rows * done / total); next < end; ++next) {
      prefetch_ends(to + (next + 8) * to_pitch, bytes);
      os::copy_past_caches(from + next * from_pitch, to + next * to_pitch, bytes);
    }
  }

  const uint8_t* from = nullptr;
  int64_t from_pitch = 0;
  uint8_t* to = nullptr;
  int64_t to_pitch = 0;
  int64_t rows = 0;
  int64_t bytes = 0;
  int64_t next = 0;
};

// As transpose_lines(), but past the caches. One tile is filled while the one before is stored, so
// that memory is read and written at the same time, as it is by a plain copy. A tile takes many
// lines, since stores want long runs, and the next goes on along the same lines, whose pages are
// thus looked up only once.
template <int64_t kSize>
void stream_lines(const uint8_t* from, int64_t from_pitch, uint8_t* to, int64_t to_pitch,
                  int64_t lines, int64_t length) {
  constexpr int64_t kLength = kSize < 4 ? 64 : 32;
  constexpr int64_t kLines = (32 << 10) / kLength / kSize;
  constexpr int64_t kPitch = kLines * kSize + os::kCacheLineBytes;
  alignas(os::kCacheLineBytes) uint8_t tiles[2][kLength * kPitch];
  const int64_t longest = std::min(kLength, length);
  const int64_t group = longest < 16 ? 64 : 16 / kSize;
  const bool close = from_pitch > 0 && from_pitch <= os::kCacheLineBytes;
  const int64_t ahead = std::max<int64_t>(16, (close ? 4096 : 1024) / (longest * kSize));
  TileDrain drain;
  for (int64_t line = 0; line < lines; line += kLines) {
    const int64_t count = std::min(kLines, lines - line);
    for (int64_t at = 0; at < length; at += kLength) {
      const int64_t taken = std::min(kLength, length - at);
      const uint8_t* const in = from + line * from_pitch + at * kSize;
      // From the line just past this tile to the start of the next tile.
      const int64_t to_next =
          at + taken < length ? taken * kSize - count * from_pitch : -at * kSize;
      uint8_t* const tile = tiles[drain.from == tiles[0] ? 1 : 0];
      for (int64_t i = 0; i < count; i += group) {
        for (int64_t k = i + ahead; k < i + ahead + (close ? 1 : group); ++k) {
          prefetch_run(in + k * from_pitch + (k < count ? 0 : to_next),
                       close ? group * from_pitch : longest * kSize);
        }
        transpose_lines<kSize>(in + i * from_pitch, from_pitch, tile + i * kSize, kPitch,
                               std::min(group, count - i), taken);
        drain.advance(i + group, count);
      }
      drain = {tile, kPitch, to + at * to_pitch + line * kSize, to_pitch, taken, count * kSize};
    }
  }
  drain.advance(1, 1);
}

struct Interval {
  int64_t begin;
  int64_t end;
};

// Rows of the row-major, or "flat", form, whose starts are `pitch` bytes apart.
struct FlatRows {
  uint8_t* data;
  int64_t pitch;
  // They are to be filled, and will not be read soon.
  bool past_caches = false;
};

// For elements of kSize bytes. With kWrite they go to the tensor, and otherwise from it.
template <int64_t kSize>
class Transposer {
 public:
  static constexpr int64_t kTileColumns = std::min<int64_t>(256 / kSize, 64);

  // `column_axes` must outlive it.
  Transposer(int64_t row_stride, absl::Span<const StridedAxis> column_axes)
      : row_stride_(row_stride), column_axes_(column_axes), columns_(positions_in(column_axes)) {}

  // `top` is where the first row starts in the tensor.
  template <bool kWrite>
  void copy_rectangle(uint8_t* top, int64_t rows, Interval columns, FlatRows flat) const {
    if (row_stride_ == kSize && column_axes_.size() == 1 && rows > 1) {
      const int64_t stride = column_axes_[0].stride;
      const int64_t width = columns.end - columns.begin;
      uint8_t* const corner = top + columns.begin * stride;
      if (flat.past_caches)
        return stream_lines<kSize>(corner, stride, flat.data, flat.pitch, width, rows);
      if (kWrite && stride == rows * kSize && rows <= kTileRows)
        return write_whole_columns(top, rows, columns, flat);
      if (kWrite && rows >= kFewestStreamedRows)
        return stream_lines<kSize>(flat.data, flat.pitch, corner, stride, rows, width);
    }
    const bool by_rows = rows <= kMostRowsWithoutTiles && column_axes_.size() == 1;
    for (int64_t row = 0; row < rows; row += by_rows ? 1 : kTileRows) {
      uint8_t* const inner = top + row * row_stride_;
      uint8_t* const outer = flat.data + row * flat.pitch;
      if (by_rows) {
        const int64_t stride = column_axes_[0].stride;
        copy_line<kWrite>(inner + columns.begin * stride, stride, outer,
                          columns.end - columns.begin);
      } else {
        copy_band<kWrite>(inner, std::min(rows - row, kTileRows), columns, {outer, flat.pitch});
      }
    }
  }

  template <bool kWrite>
  static void copy_line(uint8_t* line, int64_t stride, uint8_t* flat, int64_t count) {
    if (kWrite) {
      copy_run<kSize>(flat, kSize, line, stride, count);
    } else {
      copy_run<kSize>(line, stride, flat, kSize, count);
    }
  }

 private:
  static constexpr int64_t kTileRows = 1024 / kSize;
  // The spare line keeps a tile's columns out of one another's cache sets.
  static constexpr int64_t kTilePitch = kTileRows * kSize + os::kCacheLineBytes;
  // The processor's own prefetcher does not follow strides as long as these.
  static constexpr int64_t kColumnsAhead = 16;
  // A visit to a column this short costs more than its elements do one by one.
  static constexpr int64_t kMostRowsWithoutTiles = 4;
  // A shorter column fills few cache lines whole.
  static constexpr int64_t kFewestStreamedRows = 128 / kSize;

  // Short columns that follow one another in memory are stored many at a time.
  static void write_whole_columns(uint8_t* top, int64_t rows, Interval columns, FlatRows flat) {
    constexpr int64_t kScratchBytes = 16 * kTileRows * kSize;
    alignas(os::kCacheLineBytes) uint8_t scratch[kScratchBytes];
    const int64_t column_bytes = rows * kSize;
    const int64_t most = kScratchBytes / column_bytes / 16 * 16;
    for (int64_t column = columns.begin; column < columns.end; column += most) {
      const int64_t width = std::min(most, columns.end - column);
      transpose_lines<kSize>(flat.data, flat.pitch, scratch, column_bytes, rows, width);
      prefetch_ends(top + (column + width) * column_bytes, width * column_bytes);
      os::copy_past_caches(scratch, top + column * column_bytes, width * column_bytes);
      flat.data += width * kSize;
    }
  }

  // Copies a band, which is at most kTileRows rows, a tile at a time.
  template <bool kWrite>
  void copy_band(uint8_t* band, int64_t rows, Interval columns, FlatRows flat) const {
    alignas(os::kCacheLineBytes) uint8_t scratch[kTileColumns * kTilePitch];
    const bool dense = row_stride_ == kSize;
    Odometer runs(column_axes_, columns.begin);
    Odometer ahead(column_axes_, (columns.begin + kColumnsAhead) % columns_);
    for (int64_t column = columns.begin; column < columns.end; column += kTileColumns) {
      const int64_t width = std::min(columns.end - column, kTileColumns);
      if (kWrite) transpose<true>(flat, scratch, rows, width);
      for (int64_t i = 0; i < width; ++i) {
        uint8_t* const run = band + runs.next();
        uint8_t* const copy = scratch + i * kTilePitch;
        if (!kWrite) {
          if (dense) prefetch_run(band + ahead.next(), rows * kSize);
          copy_run<kSize>(run, row_stride_, copy, kSize, rows);
        } else if (dense) {
          prefetch_ends(band + ahead.next(), rows * kSize);
          os::copy_past_caches(copy, run, rows * kSize);
        } else {
          copy_run<kSize>(copy, kSize, run, row_stride_, rows);
        }
      }
      if (!kWrite) transpose<false>(flat, scratch, rows, width);
      flat.data += width * kSize;
    }
  }

  // Copies between `rows` by `width` elements of the row-major form and a tile of their columns.
  template <bool kWrite>
  void transpose(FlatRows rows_of_flat, uint8_t* scratch, int64_t rows, int64_t width) const {
    constexpr int64_t kSide = 16 / kSize;
    uint8_t* const flat = rows_of_flat.data;
    const int64_t pitch = rows_of_flat.pitch;
    const int64_t next_width = std::min(columns_ - width, kTileColumns);
    for (int64_t top = 0; top < rows; top += kSide) {
      const int64_t height = std::min(rows - top, kSide);
      const int64_t squared = height == kSide ? width - width % kSide : 0;
      for (int64_t column = 0; column < squared; column += kSide) {
        uint8_t* const outer = flat + top * pitch + column * kSize;
        uint8_t* const inner = scratch + column * kTilePitch + top * kSize;
        if (kWrite) {
          os::transpose_square<kSize>(outer, pitch, inner, kTilePitch);
        } else {
          os::transpose_square<kSize>(inner, kTilePitch, outer, pitch);
        }
      }
      for (int64_t row = top; row < top + height; ++row) {
        uint8_t* const outer = flat + row * pitch + squared * kSize;
        uint8_t* const inner = scratch + squared * kTilePitch + row * kSize;
        if (kWrite) {
          copy_run<kSize>(outer, kSize, inner, kTilePitch, width - squared);
        } else {
          copy_run<kSize>(inner, kTilePitch, outer, kSize, width - squared);
        }
        prefetch_run(flat + row * pitch + width * kSize, next_width * kSize);
      }
    }
  }

  const int64_t row_stride_;
  const absl::Span<const StridedAxis> column_axes_;
  const int64_t columns_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_TRANSPOSER_H_
