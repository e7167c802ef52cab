// The JSON at the start of a safetensors file; see safetensors.h.

#ifndef TFCKPT_CLI_FILES_SAFETENSORS_HEADER_H_
#define TFCKPT_CLI_FILES_SAFETENSORS_HEADER_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tfckpt/shape.h"

namespace tfckpt::cli {

inline constexpr std::string_view kSafetensorsMetadataKey = "__metadata__";

// The shape is valid and begin <= end; nothing else has been checked.
struct SafetensorsEntry {
  std::string name;
  std::string dtype;
  Shape shape;
  uint64_t begin = 0;
  uint64_t end = 0;
};

struct SafetensorsHeader {
  std::vector<SafetensorsEntry> entries;
  std::map<std::string, std::string> metadata;
};

absl::StatusOr<SafetensorsHeader> parse_safetensors_header(std::string_view json);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_FILES_SAFETENSORS_HEADER_H_
