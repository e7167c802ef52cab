// The tensor is seen as slabs of rows by columns. Rows run along the axis with the shortest
// stride; the axes before it number the slabs, and those after it the columns. This file cuts
// ranges and blocks into rectangles within a slab, and transposer.h moves those.

#include "tensor/strided_copy.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "os/cache.h"
#include "tensor/odometer.h"
#include "tensor/transposer.h"

namespace tfckpt::internal {
namespace {

size_t find_row_axis(const StridedAxes& axes) {
  size_t row_axis = axes.size() - 1;
  for (size_t i = row_axis; i-- > 0;) {
    const int64_t stride = std::abs(axes[i].stride);
    if (stride != 0 && stride < std::abs(axes[row_axis].stride)) row_axis = i;
  }
  return row_axis;
}

template <int64_t kSize>
class TiledCopier final : public StridedCopier {
 public:
  TiledCopier(uint8_t* data, StridedAxes axes) : data_(data), axes_(std::move(axes)) {}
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
    const BlockGrid blocks = grid(kMemoryBlockRows, Transposer<kSize>::kTileColumns * kSize);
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
    const BlockGrid blocks = grid(kSnapshotBlockRows, 1024);
    if (blocks.block_rows * blocks.row_bytes > kBlockBytes) return blocks;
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
  static constexpr int64_t kMemoryBlockRows = 128;
  static constexpr int64_t kDiskBlockRows = 16;
  static constexpr int64_t kSnapshotBlockRows = 1024;
  static constexpr size_t kBlockBytes = 4 << 20;

  // Blocks of at most kBlockBytes, whose width is a multiple of `unit`.
  BlockGrid grid(int64_t most_rows, size_t unit) const {
    const auto rows = static_cast<size_t>(std::min(rows_.size, most_rows));
    return {static_cast<uint64_t>(slabs_ * rows_.size), static_cast<uint64_t>(columns_ * kSize),
            rows, kBlockBytes / rows / unit * unit};
  }

  template <bool kWrite>
  void copy_block(const Block& block, FlatRows flat) const {
    const Interval columns{static_cast<int64_t>(block.column) / kSize,
                           static_cast<int64_t>(block.column + block.width) / kSize};
    Odometer slabs(slab_axes_, static_cast<int64_t>(block.row) / rows_.size);
    int64_t row = static_cast<int64_t>(block.row) % rows_.size;
    for (auto left = static_cast<int64_t>(block.rows); left > 0; row = 0) {
      const int64_t count = std::min(left, rows_.size - row);
      transposer_.template copy_rectangle<kWrite>(data_ + slabs.next() + row * rows_.stride, count,
                                                  columns, flat);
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
        Transposer<kSize>::template copy_line<kWrite>(slab + begin * rows_.stride, rows_.stride,
                                                      flat, count);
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
      transposer_.template copy_rectangle<kWrite>(slab + row * rows_.stride, end - row, columns,
                                                  {corner, columns_ * kSize});
    }
  }

  uint8_t* const data_;
  const StridedAxes axes_;
  const size_t row_axis_ = find_row_axis(axes_);
  const absl::Span<const StridedAxis> slab_axes_ = absl::MakeConstSpan(axes_).first(row_axis_);
  const StridedAxis rows_ = axes_[row_axis_];
  const absl::Span<const StridedAxis> column_axes_ =
      absl::MakeConstSpan(axes_).subspan(row_axis_ + 1);
  const int64_t columns_ = positions_in(column_axes_);
  const int64_t slabs_ = positions_in(slab_axes_);
  const Transposer<kSize> transposer_{rows_.stride, column_axes_};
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
