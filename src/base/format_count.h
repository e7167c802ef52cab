// Large numbers as a person reads them.

#ifndef TFCKPT_BASE_FORMAT_COUNT_H_
#define TFCKPT_BASE_FORMAT_COUNT_H_

#include <cstddef>
#include <cstdint>
#include <string>

namespace tfckpt::internal {

// "1,234,567".
inline std::string format_count(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

// "1 tensor", "1,200 tensors".
inline std::string count_of(uint64_t count, const std::string& noun) {
  return format_count(count) + " " + noun + (count == 1 ? "" : "s");
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_FORMAT_COUNT_H_
