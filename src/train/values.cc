#include "train/values.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tfckpt/cast.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kNanScanElements = size_t{1} << 18;
constexpr size_t kLoggedElements = 8;

// Looks at the bits, which serves for every IEEE width.
template <typename Bits>
bool any_above_infinity(const uint8_t* bytes, size_t count, Bits infinity) {
  constexpr auto kMagnitude = static_cast<Bits>(static_cast<Bits>(~Bits{0}) >> 1);
  // A NaN carries into the sign bit. Blocks of one size, with no branch, vectorise.
  constexpr size_t kBlock = 64;
  const auto headroom = static_cast<Bits>(kMagnitude - infinity);
  Bits seen = 0;
  const auto look = [&](size_t index) {
    Bits bits;
    std::memcpy(&bits, bytes + index * sizeof(Bits), sizeof(Bits));
    seen = static_cast<Bits>(seen | ((bits & kMagnitude) + headroom));
  };
  size_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    for (size_t i = 0; i < kBlock; ++i) look(done + i);
  }
  for (; done < count; ++done) look(done);
  return seen > kMagnitude;
}

absl::StatusOr<bool> elements_hold_nan(DType dtype, const uint8_t* bytes, size_t count) {
  switch (dtype) {
    case DType::kFloat64:
      return any_above_infinity<uint64_t>(bytes, count, 0x7FF0000000000000);
    case DType::kFloat32:
      return any_above_infinity<uint32_t>(bytes, count, 0x7F800000);
    case DType::kBFloat16:
      return any_above_infinity<uint16_t>(bytes, count, 0x7F80);
    case DType::kFloat16:
      return any_above_infinity<uint16_t>(bytes, count, 0x7C00);
    default:
      std::vector<float> wide(count);
      TFCKPT_RETURN_IF_ERROR(cast_elements(dtype, bytes, DType::kFloat32, wide.data(), count));
      return elements_hold_nan(DType::kFloat32, reinterpret_cast<uint8_t*>(wide.data()), count);
  }
}

std::string element_for_log(const Tensor& tensor, size_t index) {
  const DType dtype = tensor.dtype();
  if (const auto strings = tensor.values<std::string>(); strings.ok()) {
    return absl::StrCat("\"", absl::Utf8SafeCEscape((*strings)[index].substr(0, 80)), "\"");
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

bool is_bookkeeping_variable(std::string_view name) {
  return name_matches(kBookkeepingScope, name);
}

absl::StatusOr<Tensor> tensor_of_view(const TensorView& view) {
  const auto count = static_cast<size_t>(view.held_shape().num_elements());
  return Tensor::create(view.dtype, view.held_shape(), [&](void* out) {
    const size_t size = count * dtype_size(view.dtype);
    if (holds_strings(view.dtype)) {
      std::copy_n(static_cast<const std::string*>(view.data), count,
                  static_cast<std::string*>(out));
    } else if (size > 0 && view.copier) {
      return view.copier->read(0, {static_cast<uint8_t*>(out), size});
    } else if (size > 0) {
      std::memcpy(out, view.data, size);
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<bool> view_holds_nan(const TensorView& view) {
  if (!is_floating(view.dtype)) return false;
  const auto count = static_cast<size_t>(view.held_shape().num_elements());
  const size_t width = dtype_size(view.dtype);
  std::vector<uint8_t> buffer(view.copier ? std::min(count, kNanScanElements) * width : 0);
  for (size_t done = 0; done < count; done += kNanScanElements) {
    const size_t part = std::min(count - done, kNanScanElements);
    const uint8_t* bytes = buffer.data();
    if (view.copier) {
      TFCKPT_RETURN_IF_ERROR(view.copier->read(done * width, {buffer.data(), part * width}));
    } else {
      bytes = static_cast<const uint8_t*>(view.data) + done * width;
    }
    TFCKPT_ASSIGN_OR_RETURN(const bool found, elements_hold_nan(view.dtype, bytes, part));
    if (found) return true;
  }
  return false;
}

absl::StatusOr<bool> tensor_holds_nan(const Tensor& tensor) {
  if (!is_floating(tensor.dtype())) return false;
  return elements_hold_nan(tensor.dtype(), tensor.bytes().data(),
                           static_cast<size_t>(tensor.shape().num_elements()));
}

std::string float_for_log(double value) {
  std::string text = absl::StrFormat("%g", value);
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
