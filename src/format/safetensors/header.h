// The header of a safetensors file, which is
//
//   u64 n | n bytes of JSON | the tensors' row-major, little-endian bytes
//
// The JSON maps each name to {"dtype", "shape", "data_offsets": [begin, end]}, and
// "__metadata__" to a map of strings. The offsets count from the end of the JSON, and
// the tensors fill the rest of the file with no gap or overlap. There is no checksum.

#ifndef TFCKPT_FORMAT_SAFETENSORS_HEADER_H_
#define TFCKPT_FORMAT_SAFETENSORS_HEADER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tfckpt/dtype.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal {

inline constexpr std::string_view kSafetensorsMetadataKey = "__metadata__";
// The size of the number n that starts the file.
inline constexpr size_t kSafetensorsLengthBytes = 8;
// The reference implementation's limit on n.
inline constexpr uint64_t kMaxSafetensorsJsonBytes = 100'000'000;

struct SafetensorsEntry {
  std::string name;
  // As the format spells it: "F32".
  std::string dtype;
  Shape shape;
  uint64_t begin = 0;
  uint64_t end = 0;
};

struct SafetensorsHeader {
  std::vector<SafetensorsEntry> entries;
  std::map<std::string, std::string> metadata;
};

// From a dtype to the format's spelling of it, and back. None, or kInvalid, without a counterpart.
std::optional<std::string> safetensors_dtype_name(DType dtype);
DType dtype_from_safetensors_name(std::string_view name);

// Checks that each shape is valid and that begin <= end, but not how the entries fit together.
// InvalidArgument says what is wrong.
absl::StatusOr<SafetensorsHeader> parse_safetensors_json(std::string_view json);

// All that precedes the tensors' bytes, padded to a multiple of 8. The names and the metadata
// must be UTF-8. ResourceExhausted if the JSON is over the limit.
absl::StatusOr<std::string> encode_safetensors_header(const SafetensorsHeader& header);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_SAFETENSORS_HEADER_H_
