#include "train/log_format.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/format_text.h"
#include "base/text.h"
#include "tfckpt/cast.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kLoggedElements = 8;

std::string element_for_log(const Tensor& tensor, size_t index) {
  const DType dtype = tensor.dtype();
  if (const auto strings = tensor.values<std::string>(); strings.ok()) {
    return quote((*strings)[index].substr(0, 80));
  }
  const uint8_t* element = tensor.bytes().data() + index * dtype_size(dtype);
  int64_t integer = 0;
  if (!is_floating(dtype) && cast_elements(dtype, element, DType::kInt64, &integer, 1).ok()) {
    return absl::StrCat(integer);
  }
  double real = 0;
  if (cast_elements(dtype, element, DType::kFloat64, &real, 1).ok()) return float_for_log(real);
  return absl::StrCat("<", dtype_name(dtype), ">");
}

}  // namespace

std::string float_for_log(double value) {
  std::string text = format_text("%g", value);
  if (text.find_first_not_of("-0123456789") == std::string::npos) text += ".0";
  return text;
}

std::string tensor_for_log(const Tensor& tensor) {
  if (tensor.shape().empty()) return element_for_log(tensor, 0);
  const auto count = static_cast<size_t>(tensor.shape().num_elements());
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(count, kLoggedElements); ++i) {
    parts.push_back(element_for_log(tensor, i));
  }
  const bool cut = count > kLoggedElements;
  std::string text = absl::StrCat("[", absl::StrJoin(parts, ", "), cut ? ", ...]" : "]");
  if (cut || tensor.shape().rank() > 1) {
    absl::StrAppend(&text, " (shape ", tensor.shape().to_string(), ")");
  }
  return text;
}

}  // namespace tfckpt::internal
