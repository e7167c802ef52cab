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

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_FORMAT_COUNT_H_
