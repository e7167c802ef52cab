// The sorted table that is a V2 index, or a whole V1 file.
//
//   file    data blocks, an empty metaindex block, the index block, a footer
//   block   contents, a type byte (0 raw, 1 Snappy), the masked CRC32C of both
//   entry   varints for the key bytes shared with the entry before, the other key
//           bytes and the value's size; then those key bytes and the value
//   footer  the handles of the two last blocks, zeros up to 40 bytes, a magic number
//
// A block's contents are entries, then the offsets of those that share nothing (its restart
// points), then the number of such offsets. A handle is a block's offset and size.
// The index block has one entry per data block, whose
// value is that block's handle.
//
// Errors here name no file. Damage is DataLoss, and a limit is ResourceExhausted.

#ifndef TFCKPT_FORMAT_TABLE_TABLE_H_
#define TFCKPT_FORMAT_TABLE_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tfckpt::internal {

inline constexpr uint64_t kMaxIndexBytes = uint64_t{1} << 30;
inline constexpr size_t kTableFooterBytes = 48;
inline constexpr size_t kBlockTrailerBytes = 5;
inline constexpr uint64_t kTableMagic = 0xDB4775248B80FB57;
// Snappy's densest element turns 3 bytes into 64.
inline constexpr uint64_t kMaxSnappyRatio = 22;

enum BlockType : uint8_t { kRawBlock = 0, kSnappyBlock = 1 };

struct BlockHandle {
  uint64_t offset = 0;
  // Without the trailer.
  uint64_t size = 0;
};

// The views last only for the call.
using EntryVisitor = absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)>;

// Visits every entry of a table that is in memory, checking that the keys ascend.
// Its blocks together, and its keys together, may each expand to kMaxIndexBytes.
absl::Status visit_table(std::string_view file, EntryVisitor visit);

// The functions from here to TableWriter are for tables that are too large to hold.

// Whether `tail`, the end of a file, closes a table.
bool ends_like_table(std::string_view tail);

// The index block's handle, which with its trailer lies inside the file.
absl::StatusOr<BlockHandle> parse_table_footer(std::string_view tail, uint64_t file_size);

// Verifies a block with its trailer, and gives its contents: a part of `stored`, or
// `scratch`. `offset` is for messages.
absl::StatusOr<std::string_view> unpack_block(std::string_view stored, uint64_t offset,
                                              std::string& scratch);

// For a block that is read piece by piece: compares the checksum of its contents and
// type byte with the stored one, and tells how much of its `size` is entries.
absl::Status check_block_crc(uint32_t crc, uint32_t masked_crc, uint64_t offset);
absl::StatusOr<uint64_t> entry_bytes_of_block(uint64_t size, uint32_t restart_count);

struct DataBlock {
  // No key in the block is above this, and every key in the next one is.
  std::string limit;
  BlockHandle handle;
};

// The data blocks that the index block lists. They ascend, and none overlaps another.
absl::StatusOr<std::vector<DataBlock>> parse_index_block(std::string_view contents,
                                                         uint64_t file_size);

// Builds a table, with the same bytes as TensorFlow's writer gives.
class TableWriter {
 public:
  // `size_hint` saves reallocation.
  explicit TableWriter(size_t size_hint = 0);

  // Each key must be above the one before.
  void add(std::string_view key, std::string_view value);

  std::string finish() &&;

 private:
  void close_block();
  void index_closed_block(std::string_view limit);

  // The open data block is the end of `file_`, from `block_start_`.
  std::string file_;
  size_t block_start_ = 0;
  size_t block_entries_ = 0;
  std::vector<uint32_t> restarts_;
  std::string last_key_;
  // The handle of a closed block that waits for the next key; empty if none.
  std::string closed_handle_;
  std::string index_;
  std::vector<uint32_t> index_restarts_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_TABLE_TABLE_H_
