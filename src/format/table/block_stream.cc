#include "format/table/block_stream.h"

#include <string>

#include "base/crc32c.h"
#include "base/text.h"
#include "format/wire.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A name with every byte escaped, and the extents of the highest rank.
constexpr uint64_t kMaxSliceKeyBytes = 2 * kMaxNameBytes + 20 * Shape::kMaxRank + 5;

absl::Status read_chars(ByteStream::Fetch read, uint64_t offset, char* out, size_t size) {
  return read(offset, {reinterpret_cast<uint8_t*>(out), size});
}

absl::Status stream_entries(ByteStream& in, uint32_t restart_count, StreamedEntryVisitor visit) {
  TFCKPT_ASSIGN_OR_RETURN(const uint64_t end, entry_bytes_of_block(in.remaining(), restart_count));
  std::string key;
  for (bool more = true; more && in.position() < end;) {
    TFCKPT_ASSIGN_OR_RETURN(const uint64_t shared, in.read_varint());
    TFCKPT_ASSIGN_OR_RETURN(const uint64_t fresh, in.read_varint());
    TFCKPT_ASSIGN_OR_RETURN(const uint64_t value_size, in.read_varint());
    if (shared > key.size() || in.position() > end || fresh > end - in.position() ||
        value_size > end - in.position() - fresh) {
      return absl::DataLossError(cat("the table entry after ", quote(key), " is malformed"));
    }
    if (shared + fresh > kMaxSliceKeyBytes) {
      return absl::ResourceExhaustedError(
          cat("a key of ", shared + fresh, " bytes has a name past the limit of 64 KiB"));
    }
    key.resize(shared + fresh);
    TFCKPT_RETURN_IF_ERROR(in.read(&key[shared], fresh));
    const uint64_t value_end = in.position() + value_size;
    TFCKPT_ASSIGN_OR_RETURN(more, visit(key, in, value_size));
    if (more) TFCKPT_RETURN_IF_ERROR(in.skip(value_end - in.position()));
  }
  return absl::OkStatus();
}

absl::Status stream_held_block(const BlockHandle& handle, ByteStream::Fetch read,
                               StreamedEntryVisitor visit) {
  if (handle.size > kMaxIndexBytes) {
    return absl::ResourceExhaustedError(
        cat("the compressed block at offset ", handle.offset, " is past the limit of 1 GiB"));
  }
  std::string stored(handle.size + kBlockTrailerBytes, '\0');
  TFCKPT_RETURN_IF_ERROR(read_chars(read, handle.offset, stored.data(), stored.size()));
  std::string scratch;
  TFCKPT_ASSIGN_OR_RETURN(const std::string_view contents,
                          unpack_block(stored, handle.offset, scratch));
  ByteStream in(contents);
  return stream_entries(
      in, contents.size() < 4 ? 0 : wire::load<uint32_t>(&contents[contents.size() - 4]), visit);
}

}  // namespace

absl::Status stream_block(const BlockHandle& handle, ByteStream::Fetch read,
                          StreamedEntryVisitor visit) {
  if (handle.size <= 2 * ByteStream::kBufferBytes) return stream_held_block(handle, read, visit);

  // The number of restart points, the type and the checksum.
  char end[4 + kBlockTrailerBytes];
  TFCKPT_RETURN_IF_ERROR(read_chars(read, handle.offset + handle.size - 4, end, sizeof(end)));
  if (end[4] == kSnappyBlock) return stream_held_block(handle, read, visit);

  uint32_t crc = 0;
  const auto fetch = [&](uint64_t offset, absl::Span<uint8_t> out) {
    TFCKPT_RETURN_IF_ERROR(read(handle.offset + offset, out));
    crc = crc32c_extend(crc, out.data(), out.size());
    return absl::OkStatus();
  };
  ByteStream in(handle.size, fetch);
  absl::Status status =
      end[4] == kRawBlock
          ? stream_entries(in, wire::load<uint32_t>(end), visit)
          : absl::DataLossError(cat("the block at offset ", handle.offset, " has an unknown type"));
  if (status.ok() || absl::IsDataLoss(status) || absl::IsResourceExhausted(status)) {
    TFCKPT_RETURN_IF_ERROR(in.skip(in.remaining()));
    TFCKPT_RETURN_IF_ERROR(check_block_crc(crc32c_extend(crc, &end[4], 1),
                                           wire::load<uint32_t>(&end[5]), handle.offset));
  }
  return status;
}

absl::StatusOr<uint64_t> block_capacity(const BlockHandle& handle, ByteStream::Fetch read) {
  char type = 0;
  TFCKPT_RETURN_IF_ERROR(read_chars(read, handle.offset + handle.size, &type, 1));
  return handle.size * (type == kSnappyBlock ? kMaxSnappyRatio : 1);
}

}  // namespace tfckpt::internal
