// Lists of the patterns that tfckpt/names.h describes.

#ifndef TFCKPT_TENSOR_PATTERNS_H_
#define TFCKPT_TENSOR_PATTERNS_H_

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "tfckpt/names.h"

namespace tfckpt::internal {

inline bool matches_any(const std::vector<std::string>& patterns, std::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const std::string& pattern) { return name_matches(pattern, name); });
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_PATTERNS_H_
