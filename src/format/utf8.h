// TensorFlow refuses a whole message in which one string field is not UTF-8.

#ifndef TFCKPT_FORMAT_UTF8_H_
#define TFCKPT_FORMAT_UTF8_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tfckpt::internal {

// The length of the character that `text` starts with; 0 if it is not well-formed.
inline size_t utf8_character_size(std::string_view text) {
  if (text.empty()) return 0;
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t size = lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
  if (size == 0 || size > text.size()) return 0;
  uint32_t code = lead & (0x7Fu >> size);
  for (size_t i = 1; i < size; ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte >> 6 != 2) return 0;
    code = code << 6 | (byte & 0x3Fu);
  }
  const bool overlong = code < (size == 4 ? 0x10000u : size == 3 ? 0x800u : 0x80u);
  return overlong || code > 0x10FFFF || code >> 11 == 0x1B ? 0 : size;
}

inline bool is_well_formed_utf8(std::string_view text) {
  while (const size_t size = utf8_character_size(text)) text.remove_prefix(size);
  return text.empty();
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_UTF8_H_
