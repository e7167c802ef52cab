// Which rows a save leaves in earlier data files, and which it writes. A pure function.
//
// Changed rows are always written. Each scattered one adds two slices to the index, each save adds
// a file, and replaced rows stay behind in their files as dead bytes. So unchanged rows are written
// too, a part at a time, wherever that does the most to keep those three within bounds.

#ifndef TFCKPT_CHECKPOINT_INCREMENTAL_ROW_PLAN_H_
#define TFCKPT_CHECKPOINT_INCREMENTAL_ROW_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"

namespace tfckpt::internal {

// Bytes of a tensor's row-major form.
struct ByteSpan {
  uint64_t start = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - start; }
};

// Bytes of a tensor that lie together in a data file: one slice.
struct Extent : ByteSpan {
  uint64_t offset = 0;
  uint32_t file = 0;
  // Their CRC32C. A part that is cut from an extent has none.
  std::optional<uint32_t> crc;
};

// Both lists ascend, and may reach past `bytes` if the table has shrunk.
struct TableChange {
  uint64_t bytes = 0;
  // A table is cut at multiples of this only.
  uint64_t unit = 0;
  // They may leave gaps.
  absl::Span<const Extent> stored;
  std::vector<ByteSpan> changed;
};

// Together the two lists cover the table. Both ascend, and no two fresh spans touch.
struct TablePlan {
  std::vector<Extent> kept;
  std::vector<ByteSpan> fresh;
};

struct RowBounds {
  // Those for one of `ranks` processes, whose tables have `bytes` in all.
  static RowBounds of(uint64_t bytes, int ranks);

  // Beyond the one that each table needs.
  size_t slices = 0;
  // These two are of the files that are kept.
  size_t files = 0;
  uint64_t dead_bytes = 0;
};

// A plan for each table. Extent::file is a position in `file_sizes`.
std::vector<TablePlan> plan_rows(absl::Span<const TableChange> tables,
                                 absl::Span<const uint64_t> file_sizes, const RowBounds& bounds);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_INCREMENTAL_ROW_PLAN_H_
