// The tensor is seen as slabs of rows by columns. Rows run along the axis with the shortest
// stride; the axes before it number the slabs, and those after it the columns. So a column is
// a run in the tensor's memory and a row is a run in the row-major form. Bytes cross from one
// to the other in a tile that stays in the core's own cache, and both sides are touched in
// whole cache lines.

#include "tensor/strided_copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "os/cache.h"
#include "os/transpose.h"

namespace tfckpt::internal {
namespace {

// Copies `count` elements, each side `stride` bytes apart.
template <int64_t kSize>
inline void copy_run(const uint8_t* from, int64_t from_stride, uint8_t* to, int64_t to_stride,
                     int64_t count) {
  if (from_stride == kSize && to_stride == kSize) {
    std::memcpy(to, from, static_cast<size_t>(count * kSize));
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride, from + i * from_stride, kSize);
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
      os::prefetch_to_write(to + next * to_pitch + 2 * bytes);  // The next tile's partial line.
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

// Steps through the positions of some axes in row-major order.
class Odometer {
 public:
  Odometer(absl::Span<const StridedAxis> axes, int64_t position)
      : axes_(axes), index_(axes.size()) {
    for (size_t i = axes.size(); i-- > 0; position /= axes[i].size) {
      index_[i] = position % axes[i].size;
      offset_ += index_[i] * axes[i].stride;
    }
  }

  // The byte offset of the present position, which it then leaves.
  int64_t next() {
    const int64_t present = offset_;
    for (size_t i = axes_.size(); i-- > 0;) {
      offset_ += axes_[i].stride;
      if (++index_[i] < axes_[i].size) break;
      offset_ -= axes_[i].stride * std::exchange(index_[i], 0);
    }
    return present;
  }

 private:
  absl::Span<const StridedAxis> axes_;
  absl::InlinedVector<int64_t, 4> index_;
  int64_t offset_ = 0;
};

template <int64_t kSize>
class TiledCopier final : public StridedCopier {
 public:
  TiledCopier(uint8_t* data, StridedAxes axes) : data_(data), axes_(std::move(axes)) {
    size_t row_axis = axes_.size() - 1;
    for (size_t i = row_axis; i-- > 0;) {
      const int64_t stride = std::abs(axes_[i].stride);
      if (stride != 0 && stride < std::abs(axes_[row_axis].stride)) row_axis = i;
    }
    slab_axes_ = absl::MakeConstSpan(axes_).first(row_axis);
    rows_ = axes_[row_axis];
    column_axes_ = absl::MakeConstSpan(axes_).subspan(row_axis + 1);
    for (const StridedAxis& axis : column_axes_) columns_ *= axis.size;
    for (const StridedAxis& axis : slab_axes_) slabs_ *= axis.size;
  }
  TiledCopier(const TiledCopier&) = delete;
  TiledCopier& operator=(const TiledCopier&) = delete;

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    copy_range<false>(offset, out.data(), out.size());
    return absl::OkStatus();
  }

  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    copy_range<true>(offset, const_cast<uint8_t*>(in.data()), in.size());
    os::finish_copies_past_caches();
    return absl::OkStatus();
  }

  // Enough rows that a visit to a column, which costs a page-table walk, moves a few cache
  // lines; and no more, so that the range is still in the cache when it is transposed.
  size_t preferred_bytes() const override {
    if (columns_ == 1) return 0;
    const int64_t band = std::min(rows_.size, 4 * os::kCacheLineBytes / kSize) * columns_ * kSize;
    return static_cast<size_t>(std::clamp<int64_t>(band, 1 << 20, 8 << 20));
  }

  uint8_t* origin() const override { return data_; }
  const StridedAxes& axes() const override { return axes_; }

  std::optional<BlockGrid> memory_blocks() const override {
    const BlockGrid blocks = grid(kMemoryBlockRows, kTileColumns * kSize);
    if (blocks.block_rows * blocks.row_bytes <= kBlockBytes) return std::nullopt;
    return blocks;
  }

  // Short requests slow a disk down, so this is only for rows of which even the longest range
  // holds fewer than a block. A small tensor has too few blocks to keep a disk busy.
  std::optional<BlockGrid> disk_blocks() const override {
    const BlockGrid blocks = grid(kDiskBlockRows, 64 << 10);
    if (2 * blocks.row_bytes <= 3 * blocks.block_width || blocks.bytes() < 4 * kBlockBytes) {
      return std::nullopt;
    }
    return blocks;
  }

  std::optional<BlockGrid> snapshot_blocks() const override {
    if (columns_ == 1) return std::nullopt;
    if (std::optional<BlockGrid> blocks = memory_blocks()) return blocks;
    BlockGrid bands = grid(1, kSize);
    bands.block_width = bands.row_bytes;
    bands.block_rows = std::max<size_t>(kBlockBytes / bands.row_bytes, 1);
    return bands;
  }

  void read_block_past_caches(const Block& block, uint8_t* out, size_t pitch) const override {
    copy_block<false>(block, {out, static_cast<int64_t>(pitch), true});
    os::finish_copies_past_caches();
  }

  void read_block(const Block& block, uint8_t* out, size_t pitch) const override {
    copy_block<false>(block, {out, static_cast<int64_t>(pitch)});
  }

  void write_block(const Block& block, const uint8_t* in, size_t pitch) const override {
    copy_block<true>(block, {const_cast<uint8_t*>(in), static_cast<int64_t>(pitch)});
    os::finish_copies_past_caches();
  }

 private:
  // More rows make each request to the file too short, and fewer each visit to a column.
  static constexpr int64_t kMemoryBlockRows = 256;
  static constexpr int64_t kDiskBlockRows = 16;
  static constexpr size_t kBlockBytes = 4 << 20;

  static constexpr int64_t kTileRows = 1024 / kSize;
  static constexpr int64_t kTileColumns = std::min<int64_t>(256 / kSize, 64);
  // The spare line keeps a tile's columns out of one another's cache sets.
  static constexpr int64_t kTilePitch = kTileRows * kSize + os::kCacheLineBytes;
  // The processor's own prefetcher does not follow strides as long as these.
  static constexpr int64_t kColumnsAhead = 16;
  // A visit to a column this short costs more than its elements do one by one.
  static constexpr int64_t kMostRowsWithoutTiles = 4;

  struct Interval {
    int64_t begin;
    int64_t end;
  };

  // Rows of the row-major, or "flat", form, whose starts are `pitch` bytes apart.
  struct Flat {
    uint8_t* data;
    int64_t pitch;
    // They are to be filled, and will not be read soon.
    bool past_caches = false;
  };

  // Blocks of at most kBlockBytes, whose width is a multiple of `unit`.
  BlockGrid grid(int64_t most_rows, size_t unit) const {
    const auto rows = static_cast<size_t>(std::min(rows_.size, most_rows));
    return {static_cast<uint64_t>(slabs_ * rows_.size), static_cast<uint64_t>(columns_ * kSize),
            rows, kBlockBytes / rows / unit * unit};
  }

  template <bool kWrite>
  void copy_block(const Block& block, Flat flat) const {
    const Interval columns{static_cast<int64_t>(block.column) / kSize,
                           static_cast<int64_t>(block.column + block.width) / kSize};
    Odometer slabs(slab_axes_, static_cast<int64_t>(block.row) / rows_.size);
    int64_t row = static_cast<int64_t>(block.row) % rows_.size;
    for (auto left = static_cast<int64_t>(block.rows); left > 0; row = 0) {
      const int64_t count = std::min(left, rows_.size - row);
      copy_rectangle<kWrite>(data_ + slabs.next() + row * rows_.stride, count, columns, flat);
      left -= count;
      if (left > 0) flat.data += count * flat.pitch;
    }
  }

  template <bool kWrite>
  void copy_range(uint64_t offset, uint8_t* flat, size_t bytes) const {
    const int64_t slab_size = rows_.size * columns_;
    const int64_t first = static_cast<int64_t>(offset) / kSize;
    Odometer slabs(slab_axes_, first / slab_size);
    int64_t begin = first % slab_size;
    for (int64_t left = static_cast<int64_t>(bytes) / kSize; left > 0; begin = 0) {
      const int64_t count = std::min(left, slab_size - begin);
      uint8_t* const slab = data_ + slabs.next();
      if (columns_ > 1) {
        copy_in_slab<kWrite>(slab, {begin, begin + count}, flat);
      } else {
        copy_line<kWrite>(slab + begin * rows_.stride, rows_.stride, flat, count);
      }
      flat += count * kSize;
      left -= count;
    }
  }

  // A range that starts and ends within rows is three rectangles side by side. Cutting it
  // that way, not into partial and whole rows, visits each column once.
  template <bool kWrite>
  void copy_in_slab(uint8_t* slab, Interval range, uint8_t* flat) const {
    const int64_t start = range.begin % columns_;
    const int64_t stop = range.end % columns_;
    const int64_t cuts[] = {0, std::min(start, stop), std::max(start, stop), columns_};
    for (int i = 0; i < 3; ++i) {
      const Interval columns{cuts[i], cuts[i + 1]};
      if (columns.begin == columns.end) continue;
      const int64_t end = range.end / columns_ + (columns.begin < stop ? 1 : 0);
      const int64_t row = range.begin / columns_ + (columns.begin < start ? 1 : 0);
      if (row >= end) continue;
      uint8_t* const corner = flat + (row * columns_ + columns.begin - range.begin) * kSize;
      copy_rectangle<kWrite>(slab + row * rows_.stride, end - row, columns,
                             {corner, columns_ * kSize});
    }
  }

  // `top` is where the first row starts in the tensor.
  template <bool kWrite>
  void copy_rectangle(uint8_t* top, int64_t rows, Interval columns, Flat flat) const {
    if (rows_.stride == kSize && column_axes_.size() == 1 && rows > 1) {
      if (flat.past_caches) return stream_out(top, rows, columns, flat);
      if (kWrite && column_axes_[0].stride == rows * kSize && rows <= kTileRows) {
        return write_whole_columns(top, rows, columns, flat);
      }
    }
    const bool by_rows = rows <= kMostRowsWithoutTiles && column_axes_.size() == 1;
    for (int64_t row = 0; row < rows; row += by_rows ? 1 : kTileRows) {
      uint8_t* const inner = top + row * rows_.stride;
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

  // Reads a matrix with dense columns. One tile is filled while the one before is stored, so that
  // memory is read and written at the same time, as it is by a plain copy.
  void stream_out(const uint8_t* top, int64_t rows, Interval columns, Flat flat) const {
    constexpr int64_t kHeight = 64;
    constexpr int64_t kWidth = 512 / kSize;
    constexpr int64_t kPitch = kWidth * kSize + os::kCacheLineBytes;
    alignas(os::kCacheLineBytes) uint8_t tiles[2][kHeight * kPitch];
    const int64_t stride = column_axes_[0].stride;
    TileDrain drain;
    for (int64_t row = 0; row < rows; row += kHeight) {
      const int64_t height = std::min(kHeight, rows - row);
      const int64_t group = height < 16 ? 64 : 16 / kSize;
      const int64_t ahead = std::max(kColumnsAhead, 4096 / (height * kSize));
      const bool close = stride > 0 && stride <= os::kCacheLineBytes;
      for (int64_t column = columns.begin; column < columns.end; column += kWidth) {
        const int64_t width = std::min(kWidth, columns.end - column);
        const uint8_t* const in = top + row * kSize + column * stride;
        uint8_t* const tile = tiles[drain.from == tiles[0] ? 1 : 0];
        for (int64_t i = 0; i < width; i += group) {
          for (int64_t k = 0; k < (close ? 1 : group); ++k) {
            prefetch_run(in + (i + ahead + k) * stride, close ? group * stride : height * kSize);
          }
          transpose_lines<kSize>(in + i * stride, stride, tile + i * kSize, kPitch,
                                 std::min(group, width - i), height);
          drain.advance(i + group, width);
        }
        uint8_t* const out = flat.data + row * flat.pitch + (column - columns.begin) * kSize;
        drain = {tile, kPitch, out, flat.pitch, height, width * kSize};
      }
    }
    drain.advance(1, 1);
  }

  // Short columns that follow one another in memory are stored many at a time.
  static void write_whole_columns(uint8_t* top, int64_t rows, Interval columns, Flat flat) {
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

  template <bool kWrite>
  static void copy_line(uint8_t* line, int64_t stride, uint8_t* flat, int64_t count) {
    if (kWrite) {
      copy_run<kSize>(flat, kSize, line, stride, count);
    } else {
      copy_run<kSize>(line, stride, flat, kSize, count);
    }
  }

  // Copies a band, which is at most kTileRows rows, a tile at a time.
  template <bool kWrite>
  void copy_band(uint8_t* band, int64_t rows, Interval columns, Flat flat) const {
    alignas(os::kCacheLineBytes) uint8_t scratch[kTileColumns * kTilePitch];
    const bool dense = rows_.stride == kSize;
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
          copy_run<kSize>(run, rows_.stride, copy, kSize, rows);
        } else if (dense) {
          prefetch_ends(band + ahead.next(), rows * kSize);
          os::copy_past_caches(copy, run, rows * kSize);
        } else {
          copy_run<kSize>(copy, kSize, run, rows_.stride, rows);
        }
      }
      if (!kWrite) transpose<false>(flat, scratch, rows, width);
      flat.data += width * kSize;
    }
  }

  // Copies between `rows` by `width` elements of the row-major form and a tile of their columns.
  template <bool kWrite>
  void transpose(Flat rows_of_flat, uint8_t* scratch, int64_t rows, int64_t width) const {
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

  uint8_t* const data_;
  const StridedAxes axes_;
  absl::Span<const StridedAxis> slab_axes_;
  StridedAxis rows_;
  absl::Span<const StridedAxis> column_axes_;
  int64_t columns_ = 1;
  int64_t slabs_ = 1;
};

}  // namespace

std::shared_ptr<Copier> strided_copier(uint8_t* data, size_t element_size, StridedAxes axes) {
  switch (element_size) {
    case 1:
      return std::make_shared<TiledCopier<1>>(data, std::move(axes));
    case 2:
      return std::make_shared<TiledCopier<2>>(data, std::move(axes));
    case 4:
      return std::make_shared<TiledCopier<4>>(data, std::move(axes));
    case 8:
      return std::make_shared<TiledCopier<8>>(data, std::move(axes));
    default:
      return std::make_shared<TiledCopier<16>>(data, std::move(axes));
  }
}

}  // namespace tfckpt::internal
