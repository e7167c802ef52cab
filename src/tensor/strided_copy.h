// Copies between a strided tensor and a range of its row-major form.

#ifndef TFCKPT_TENSOR_STRIDED_COPY_H_
#define TFCKPT_TENSOR_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "base/blocks.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

struct StridedAxis {
  int64_t size = 0;
  // In bytes.
  int64_t stride = 0;
};

using StridedAxes = absl::InlinedVector<StridedAxis, 4>;

// The copier of strided host memory. It never fails and never waits.
//
// A range of a wide column-major matrix holds few rows, and so touches each column for a few
// bytes only. Whoever is free to choose the order moves such a tensor in blocks instead.
class StridedCopier : public Copier {
 public:
  // Null if the view has no copier, or another kind.
  static const StridedCopier* of(const TensorView& view) {
    return view.copier ? view.copier->as_strided() : nullptr;
  }

  // What strided_copier() was given.
  virtual uint8_t* origin() const = 0;
  virtual const StridedAxes& axes() const = 0;

  // The blocks of the row-major form that suit memory or the page cache, and those that suit a
  // disk, whose width is a multiple of 64 KiB. None if ranges do as well.
  virtual std::optional<BlockGrid> memory_blocks() const = 0;
  virtual std::optional<BlockGrid> disk_blocks() const = 0;
  // Those in which to copy it aside, with read_block_past_caches(). None if rows are runs.
  virtual std::optional<BlockGrid> snapshot_blocks() const = 0;

  // As read() and write(), for a buffer in which the block's rows are `pitch` bytes apart. The
  // block is any one of whole elements, in the rows of those grids.
  virtual void read_block(const Block& block, uint8_t* out, size_t pitch) const = 0;
  virtual void read_block_past_caches(const Block& block, uint8_t* out, size_t pitch) const = 0;
  virtual void write_block(const Block& block, const uint8_t* in, size_t pitch) const = 0;

 private:
  const StridedCopier* as_strided() const final { return this; }
};

// A copier for the elements that `axes` reach from `data`. There is at least one axis,
// none is empty, and `element_size` is 1, 2, 4, 8 or 16.
std::shared_ptr<Copier> strided_copier(uint8_t* data, size_t element_size, StridedAxes axes);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_STRIDED_COPY_H_
