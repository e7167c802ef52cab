#include "tensor/nan_scan.h"

#include <algorithm>

#include "os/nan_kernels.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kNanScanBytes = size_t{1} << 20;

// How a dtype spells NaN. A complex element is two numbers.
struct NanFormat {
  // Of one number; 0 if the dtype has no NaN.
  size_t width = 0;
  os::NanPattern pattern;
};

// Whatever its sign, a magnitude above `largest` is NaN.
template <typename Bits>
constexpr NanFormat nan_above(Bits largest) {
  constexpr uint64_t kRepeat = ~uint64_t{0} / static_cast<Bits>(~Bits{0});
  constexpr uint64_t kTop = uint64_t{1} << (8 * sizeof(Bits) - 1);
  return {sizeof(Bits), {kTop * kRepeat, 0, (kTop - 1 - largest) * kRepeat, kTop * kRepeat}};
}

// One byte alone is NaN.
constexpr NanFormat nan_byte(uint8_t nan) {
  constexpr uint64_t kRepeat = ~uint64_t{0} / 0xFF;
  return {1, {0x80 * kRepeat, ~(nan * kRepeat), kRepeat, 0}};
}

constexpr NanFormat nan_format(DType dtype) {
  switch (dtype) {
    case DType::kFloat64:
    case DType::kComplex128:
      return nan_above<uint64_t>(0x7FF0000000000000);
    case DType::kFloat32:
    case DType::kComplex64:
      return nan_above<uint32_t>(0x7F800000);
    case DType::kBFloat16:
      return nan_above<uint16_t>(0x7F80);
    case DType::kFloat16:
      return nan_above<uint16_t>(0x7C00);
    case DType::kFloat8E5M2:
      return nan_above<uint8_t>(0x7C);
    case DType::kFloat8E4M3FN:
      return nan_above<uint8_t>(0x7E);
    case DType::kFloat8E4M3FNUZ:
    case DType::kFloat8E4M3B11FNUZ:
    case DType::kFloat8E5M2FNUZ:
      return nan_byte(0x80);
    case DType::kFloat8E8M0FNU:
      return nan_byte(0xFF);
    default:
      return {};
  }
}

}  // namespace

bool elements_hold_nan(DType dtype, absl::Span<const uint8_t> elements) {
  const NanFormat format = nan_format(dtype);
  return format.width != 0 && os::any_nan(format.pattern, elements.data(), elements.size());
}

absl::StatusOr<bool> view_holds_nan(const TensorView& view) {
  if (nan_format(view.dtype).width == 0) return false;
  const size_t size = byte_size(view);
  if (!view.copier) {
    return elements_hold_nan(view.dtype, {static_cast<const uint8_t*>(view.data), size});
  }
  std::vector<uint8_t> buffer;
  for (size_t done = 0; done < size; done += buffer.size()) {
    buffer.resize(std::min(size - done, kNanScanBytes));
    TFCKPT_RETURN_IF_ERROR(view.copier->read(done, absl::MakeSpan(buffer)));
    if (elements_hold_nan(view.dtype, buffer)) return true;
  }
  return false;
}

void NanScan::look(size_t tensor, DType dtype, uint64_t offset, absl::Span<const uint8_t> bytes) {
  const size_t width = nan_format(dtype).width;
  if (width == 0 || found(tensor)) return;
  // Widths are powers of two.
  const size_t head = std::min<size_t>(bytes.size(), (0 - offset) & (width - 1));
  const size_t whole = (bytes.size() - head) & ~(width - 1);
  look_at_cut(tensor, dtype, offset, bytes.first(head));
  if (elements_hold_nan(dtype, bytes.subspan(head, whole))) found_[tensor] = true;
  look_at_cut(tensor, dtype, offset + head + whole, bytes.subspan(head + whole));
}

void NanScan::look_at_cut(size_t tensor, DType dtype, uint64_t offset,
                          absl::Span<const uint8_t> bytes) {
  if (bytes.empty()) return;
  const size_t width = nan_format(dtype).width;
  const os::MutexLock lock(mutex_);
  const auto entry = cut_.try_emplace({tensor, offset - offset % width}).first;
  CutNumber& number = entry->second;
  std::copy(bytes.begin(), bytes.end(), number.bytes.data() + offset % width);
  number.filled += bytes.size();
  if (number.filled < width) return;
  if (elements_hold_nan(dtype, number.bytes)) found_[tensor] = true;
  cut_.erase(entry);
}

}  // namespace tfckpt::internal
