// The messages that V1 and V2 share: shapes, slices and the format's version.

#ifndef TFCKPT_FORMAT_BUNDLE_TENSOR_MESSAGES_H_
#define TFCKPT_FORMAT_BUNDLE_TENSOR_MESSAGES_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "format/wire.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal {

// Appends the message's axes to `shape`. DataLoss unless the result is valid(), and
// ResourceExhausted past the highest rank.
absl::Status parse_shape(std::string_view message, Shape& shape);

// Writes a field that holds a shape at `at`, which has room for most_shape_bytes(), and gives its
// end. An axis takes two tags, a length and a number.
char* store_shape(char* at, uint32_t field_tag, const Shape& shape);
constexpr size_t most_shape_bytes(size_t rank) {
  return 2 * wire::kMaxVarintBytes + rank * (3 + wire::kMaxVarintBytes);
}

// Appends a field that holds a slice, with every axis spelled out.
void put_slice(std::string& out, uint32_t field_tag, const Box& box);

// One slice in a tensor's list.
struct ListedSlice {
  // Within the tensor's shape.
  Box box;
  // The table key of its data.
  std::string key;
};
absl::StatusOr<ListedSlice> parse_slice(std::string_view message, std::string_view name,
                                        const Shape& shape);

// FailedPrecondition if the file asks for a later reader than TensorFlow's present one.
absl::Status check_format_version(std::string_view message);

// ResourceExhausted if a name from a file passes the limit.
absl::Status check_name_size(std::string_view name);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_BUNDLE_TENSOR_MESSAGES_H_
