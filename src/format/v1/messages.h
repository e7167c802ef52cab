// The values in a V1 table.
//
// The empty key lists the file's tensors, each with its dtype, whole shape and the slices
// that are in this file. Every slice, be it the whole tensor, is under its slice key: a
// TensorProto, two messages deep, whose elements are one of its repeated fields.

#ifndef TFCKPT_FORMAT_V1_MESSAGES_H_
#define TFCKPT_FORMAT_V1_MESSAGES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "format/bundle/tensor_messages.h"
#include "format/byte_stream.h"
#include "tfckpt/dtype.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal {

struct V1Listing {
  std::string name;
  DType dtype = DType::kInvalid;
  Shape shape;
  std::vector<ListedSlice> slices;
};

// Whether the empty key's value is a V2 header rather than a list of tensors.
bool is_bundle_header(std::string_view value);

absl::StatusOr<std::vector<V1Listing>> parse_v1_listing(std::string_view value);

// The fewest bytes that V1 spends on one element; 0 if it has no form for the dtype.
uint64_t v1_element_bytes(DType dtype);

// Receives the elements from `first` on: little-endian bytes of a whole number of them,
// or one string.
using V1ElementSink = absl::FunctionRef<absl::Status(uint64_t first, std::string_view elements)>;

// Decodes the slice whose value is the next `size` bytes of `in`. DataLoss unless it has
// exactly `count` elements; `sink` never gets more.
absl::Status decode_v1_slice(ByteStream& in, uint64_t size, DType dtype, uint64_t count,
                             V1ElementSink sink);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_V1_MESSAGES_H_
