// Reads one block of a table (see table.h) in bounded memory. In a V1 file a single
// entry is a whole tensor, of up to 2 GiB.

#ifndef TFCKPT_FORMAT_TABLE_BLOCK_STREAM_H_
#define TFCKPT_FORMAT_TABLE_BLOCK_STREAM_H_

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "format/byte_stream.h"
#include "format/table/table.h"

namespace tfckpt::internal {

// Gets an entry whose value is the next `value_size` bytes of `in`, of which it may take
// any number. Returns whether it wants further entries.
using StreamedEntryVisitor = absl::FunctionRef<absl::StatusOr<bool>(
    std::string_view key, ByteStream& in, uint64_t value_size)>;

// `read` fetches from the file. Entries of a large block are visited before its checksum
// is known, so trust nothing unless this returns OK; a wrong checksum is reported in
// preference to whatever it led to. A Snappy block has to be held whole.
absl::Status stream_block(const BlockHandle& handle, ByteStream::Fetch read,
                          StreamedEntryVisitor visit);

// The most bytes that the block's contents can have.
absl::StatusOr<uint64_t> block_capacity(const BlockHandle& handle, ByteStream::Fetch read);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_TABLE_BLOCK_STREAM_H_
