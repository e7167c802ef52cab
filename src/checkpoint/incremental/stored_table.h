// What is known of one tensor's bytes in the data files: where they are, and their hashes.
//
// A *unit* is the least that is written on its own: a row, a few narrow rows, or the whole of a
// tensor that may not be sliced. A *block* is what one hash covers: a unit, or a part of a long
// one. The last unit of a table may be short.

#ifndef TFCKPT_CHECKPOINT_INCREMENTAL_STORED_TABLE_H_
#define TFCKPT_CHECKPOINT_INCREMENTAL_STORED_TABLE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "checkpoint/incremental/row_plan.h"
#include "os/hash128.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

inline constexpr uint64_t kLongestBlock = uint64_t{16} << 10;

// Whether TensorFlow can read such a tensor from slices.
bool tensorflow_joins(DType dtype, size_t rank);

// The unit of a view that has elements of a fixed size. It is the whole view unless that is marked
// as incremental, and TensorFlow can join its slices.
uint64_t unit_of(const TensorView& view);

// Offsets count bytes of the tensor's row-major form. Several threads may call it at once for
// different blocks.
class StoredTable {
 public:
  StoredTable(DType dtype, uint64_t unit);

  uint64_t unit() const { return unit_; }
  // The nearest start of a block, at or before and at or after `offset`.
  uint64_t block_floor(uint64_t offset) const { return offset - offset % unit_ % kLongestBlock; }
  uint64_t block_ceiling(uint64_t offset) const {
    return block_floor(offset) == offset ? offset : block_end(block_floor(offset));
  }
  uint64_t block_end(uint64_t start) const {
    return start + std::min(kLongestBlock, unit_ - start % unit_);
  }

  // Has room for the blocks of so many bytes, and keeps those that it knows.
  void resize(uint64_t bytes);

  // For both, `bytes` are whole blocks from `start` on, of which the last may be short.
  //
  // Takes these as what the files hold.
  void record(uint64_t start, absl::Span<const uint8_t> bytes);
  // Appends the units in which they differ from that. `changed` ends at or before them.
  void compare(uint64_t start, absl::Span<const uint8_t> bytes,
               std::vector<ByteSpan>& changed) const;

  // The CRC32C of recorded blocks.
  uint32_t crc_of(const ByteSpan& span) const;
  bool holds_nan() const { return std::find(nans_.begin(), nans_.end(), 1) != nans_.end(); }

  // They ascend, and each starts with a unit. Blocks outside them mean nothing.
  std::vector<Extent> extents;

 private:
  template <typename Visit>
  void for_each_block(uint64_t start, uint64_t size, const Visit& visit) const;

  DType dtype_;
  uint64_t unit_;
  uint64_t blocks_per_unit_;
  // By block. The checksums give that of any slice without its bytes being read again.
  std::vector<os::Hash128> hashes_;
  std::vector<uint32_t> crcs_;
  std::vector<uint8_t> nans_;
  // CrcShift for one whole block, a byte of the checksum at a time. Empty for a short table.
  std::vector<uint32_t> shift_;
};

// Appends `span`, or joins it to the last if they touch or overlap.
void append_span(std::vector<ByteSpan>& spans, const ByteSpan& span);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_INCREMENTAL_STORED_TABLE_H_
