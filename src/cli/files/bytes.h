// Little-endian integers in strings of bytes.

#ifndef TFCKPT_CLI_FILES_BYTES_H_
#define TFCKPT_CLI_FILES_BYTES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace tfckpt::cli {

// The `size` bytes at `offset`, of which those past the end count as zero.
inline uint64_t little_endian_at(std::string_view bytes, size_t offset, size_t size) {
  const std::string_view field = bytes.substr(std::min(offset, bytes.size()), size);
  uint64_t value = 0;
  for (size_t i = field.size(); i-- > 0;) value = value << 8 | static_cast<uint8_t>(field[i]);
  return value;
}

inline std::string little_endian(uint64_t value, size_t size) {
  std::string bytes;
  for (; bytes.size() < size; value >>= 8) bytes += static_cast<char>(value & 0xff);
  return bytes;
}

inline absl::Span<const uint8_t> bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline absl::Span<uint8_t> mutable_bytes_of(std::string& text) {
  return {reinterpret_cast<uint8_t*>(text.data()), text.size()};
}

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_FILES_BYTES_H_
