#include <snappy.h>

#include <algorithm>
#include <optional>

#include "base/crc32c.h"
#include "base/format_text.h"
#include "base/text.h"
#include "format/table/table.h"
#include "format/wire.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Keys that share prefixes can be quadratically larger than the blocks that hold them.
// TensorFlow spells out every 16th, so its own stay under half of this.
uint64_t key_budget(uint64_t block_bytes) {
  return std::min(kMaxIndexBytes, (uint64_t{16} << 20) + 32 * block_bytes);
}

absl::Status keys_past_budget(uint64_t block_bytes) {
  return absl::ResourceExhaustedError(
      cat("the keys in ", block_bytes, " bytes of blocks expand past the limit of ",
          key_budget(block_bytes), " bytes (32 times their blocks, and 1 GiB at most)"));
}

absl::Status index_past_limit() {
  return absl::ResourceExhaustedError("the index is larger than the limit of 1 GiB, decompressed");
}

bool take_handle(std::string_view& in, BlockHandle& handle) {
  return wire::take_varint(in, handle.offset) && wire::take_varint(in, handle.size);
}

absl::Status check_handle(const BlockHandle& handle, uint64_t file_size) {
  const uint64_t end = file_size - std::min<uint64_t>(file_size, kTableFooterBytes);
  if (handle.offset <= end && handle.size <= end - handle.offset &&
      kBlockTrailerBytes <= end - handle.offset - handle.size) {
    return absl::OkStatus();
  }
  return absl::DataLossError(cat("a block of ", handle.size, " bytes at offset ", handle.offset,
                                 " does not fit in the file's ", file_size, " bytes"));
}

// Visits the entries of one block's contents, checking that their keys ascend from `last_key`,
// which is none before the first block. It leaves the block's last key there.
absl::Status visit_block(std::string_view contents, std::optional<std::string>& last_key,
                         EntryVisitor visit) {
  const uint32_t restart_count =
      contents.size() < 4 ? 0 : wire::load<uint32_t>(contents.data() + contents.size() - 4);
  TFCKPT_ASSIGN_OR_RETURN(const uint64_t end, entry_bytes_of_block(contents.size(), restart_count));
  std::string_view rest = contents.substr(0, end);
  // A block's first key shares nothing with the block before.
  for (size_t most_shared = 0; !rest.empty();) {
    const bool first = !last_key;
    std::string& key = first ? last_key.emplace() : *last_key;
    uint64_t shared = 0;
    uint64_t fresh = 0;
    uint64_t value_size = 0;
    if (!wire::take_varint(rest, shared) || !wire::take_varint(rest, fresh) ||
        !wire::take_varint(rest, value_size) || shared > most_shared || fresh > rest.size() ||
        value_size > rest.size() - fresh) {
      return absl::DataLossError(cat("the table entry after ", quote(key), " is malformed"));
    }
    const std::string_view ending = rest.substr(0, fresh);
    if (!first && ending <= std::string_view(key).substr(shared)) {
      return absl::DataLossError(cat("the key ", quote(cat(key.substr(0, shared), ending)),
                                     " follows ", quote(key), ", but keys must ascend"));
    }
    key.resize(shared);
    key.append(ending);
    most_shared = key.size();
    TFCKPT_RETURN_IF_ERROR(visit(key, rest.substr(fresh, value_size)));
    rest.remove_prefix(fresh + value_size);
  }
  return absl::OkStatus();
}

}  // namespace

bool ends_like_table(std::string_view tail) {
  return tail.size() >= kTableFooterBytes &&
         wire::load<uint64_t>(tail.data() + tail.size() - 8) == kTableMagic;
}

absl::StatusOr<BlockHandle> parse_table_footer(std::string_view tail, uint64_t file_size) {
  if (!ends_like_table(tail)) {
    return absl::DataLossError(cat("its ", file_size,
                                   " bytes do not end in a table's footer and magic number; it is "
                                   "truncated, damaged or not a part of a checkpoint"));
  }
  std::string_view handles = tail.substr(tail.size() - kTableFooterBytes, kTableFooterBytes - 8);
  BlockHandle metaindex;
  BlockHandle index;
  if (!take_handle(handles, metaindex) || !take_handle(handles, index)) {
    return absl::DataLossError("the table's footer is damaged");
  }
  TFCKPT_RETURN_IF_ERROR(check_handle(index, file_size));
  return index;
}

absl::Status check_block_crc(uint32_t crc, uint32_t masked_crc, uint64_t offset) {
  if (mask_crc(crc) == masked_crc) return absl::OkStatus();
  return absl::DataLossError(
      format_text("the block at offset %d has the checksum (CRC32C) %08x but records %08x", offset,
                  crc, unmask_crc(masked_crc)));
}

absl::StatusOr<std::string_view> unpack_block(std::string_view stored, uint64_t offset,
                                              std::string& scratch) {
  const auto damaged = [&](std::string_view what) {
    return absl::DataLossError(cat("the block at offset ", offset, " ", what));
  };
  if (stored.size() < kBlockTrailerBytes) return damaged("has no trailer");
  const std::string_view packed = stored.substr(0, stored.size() - kBlockTrailerBytes);
  TFCKPT_RETURN_IF_ERROR(check_block_crc(crc32c(stored.substr(0, packed.size() + 1)),
                                         wire::load<uint32_t>(&stored[packed.size() + 1]), offset));
  const int type = static_cast<uint8_t>(stored[packed.size()]);
  if (type == kRawBlock) return packed;
  if (type != kSnappyBlock) return damaged(cat("has the unknown compression type ", type));

  size_t size = 0;
  if (!snappy::GetUncompressedLength(packed.data(), packed.size(), &size)) {
    return damaged("is not valid Snappy data");
  }
  if (size > kMaxIndexBytes) {
    return absl::ResourceExhaustedError(cat("the block at offset ", offset, " decompresses to ",
                                            size, " bytes, past the limit of 1 GiB"));
  }
  if (size > kMaxSnappyRatio * packed.size()) {
    return damaged(cat("claims ", size, " bytes, which ", packed.size(), " of Snappy cannot hold"));
  }
  scratch.resize(size);
  if (!snappy::RawUncompress(packed.data(), packed.size(), scratch.data())) {
    return damaged("is not valid Snappy data");
  }
  return std::string_view(scratch);
}

absl::StatusOr<uint64_t> entry_bytes_of_block(uint64_t size, uint32_t restart_count) {
  const uint64_t restart_bytes = 4 * (uint64_t{restart_count} + 1);
  if (restart_bytes <= size) return size - restart_bytes;
  return absl::DataLossError(
      cat("a block of ", size, " bytes cannot hold its ", restart_count, " restart points"));
}

absl::StatusOr<std::vector<DataBlock>> parse_index_block(std::string_view contents,
                                                         uint64_t file_size) {
  std::vector<DataBlock> blocks;
  uint64_t key_bytes = 0;
  uint64_t free_from = 0;
  const auto add_block = [&](std::string_view key, std::string_view value) {
    key_bytes += key.size();
    if (key_bytes > key_budget(contents.size())) return keys_past_budget(contents.size());
    BlockHandle handle;
    if (!take_handle(value, handle)) return absl::DataLossError("a block's handle is malformed");
    TFCKPT_RETURN_IF_ERROR(check_handle(handle, file_size));
    // If blocks could overlap, a small file could have one of them read a million times.
    if (handle.offset < free_from) {
      return absl::DataLossError(
          cat("the block at offset ", handle.offset, " starts before the end of the one before"));
    }
    free_from = handle.offset + handle.size + kBlockTrailerBytes;
    blocks.push_back({std::string(key), handle});
    return absl::OkStatus();
  };
  std::optional<std::string> last_key;
  TFCKPT_RETURN_IF_ERROR(visit_block(contents, last_key, add_block));
  return blocks;
}

absl::Status visit_table(std::string_view file, EntryVisitor visit) {
  std::string scratch;
  uint64_t block_bytes = 0;
  const auto contents_of = [&](const BlockHandle& handle) -> absl::StatusOr<std::string_view> {
    TFCKPT_ASSIGN_OR_RETURN(
        const std::string_view contents,
        unpack_block(file.substr(handle.offset, handle.size + kBlockTrailerBytes), handle.offset,
                     scratch));
    block_bytes += contents.size();
    if (block_bytes > kMaxIndexBytes) return index_past_limit();
    return contents;
  };
  TFCKPT_ASSIGN_OR_RETURN(const BlockHandle index_handle, parse_table_footer(file, file.size()));
  TFCKPT_ASSIGN_OR_RETURN(const std::string_view index, contents_of(index_handle));
  TFCKPT_ASSIGN_OR_RETURN(const auto blocks, parse_index_block(index, file.size()));

  uint64_t key_bytes = 0;
  const auto visit_within_budget = [&](std::string_view key, std::string_view value) {
    key_bytes += key.size();
    return key_bytes > key_budget(block_bytes) ? keys_past_budget(block_bytes) : visit(key, value);
  };
  std::optional<std::string> last_key;
  for (const DataBlock& block : blocks) {
    TFCKPT_ASSIGN_OR_RETURN(const std::string_view contents, contents_of(block.handle));
    TFCKPT_RETURN_IF_ERROR(visit_block(contents, last_key, visit_within_budget));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
