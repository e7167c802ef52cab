// How string and variant tensors lie in a V2 data file.
//
//   strings   a varint length per element, a checksum of the lengths, all the bytes
//   variants  per element: a varint length, the bytes, the checksum so far
//
// The entry's checksum is not that of these bytes: each length enters it as a
// fixed-width integer in place of its varint.

#ifndef TFCKPT_FORMAT_BUNDLE_STRING_CODING_H_
#define TFCKPT_FORMAT_BUNDLE_STRING_CODING_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/dtype.h"

namespace tfckpt::internal {

// How many bytes encode_strings() gives. `dtype` is kString or kVariant throughout.
uint64_t encoded_strings_size(DType dtype, absl::Span<const std::string> elements);

// Passes the bytes to `write` in order, in pieces that last only for the call. Short
// elements are batched and long ones are not copied. Gives the masked checksum.
absl::StatusOr<uint32_t> encode_strings(DType dtype, absl::Span<const std::string> elements,
                                        absl::FunctionRef<absl::Status(std::string_view)> write);

// A tensor, or a slice, as its entry describes it.
struct StoredStrings {
  DType dtype = DType::kString;
  uint64_t count = 0;
  uint64_t size = 0;
  uint32_t masked_crc = 0;
  bool big_endian = false;
};

// Decodes the elements. `element` is called once for each index, in ascending order, and gives
// the string to fill, or null to only verify that one. `read` fills its span from an offset within
// the stored bytes; offsets ascend. Beside the elements, whose total never passes `size`, it needs
// a small buffer only. DataLoss, naming neither file nor tensor, if they are damaged; the strings
// are then undefined.
absl::Status decode_strings(
    const StoredStrings& stored,
    absl::FunctionRef<absl::Status(uint64_t offset, absl::Span<uint8_t> out)> read,
    absl::FunctionRef<std::string*(uint64_t index)> element);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_BUNDLE_STRING_CODING_H_
