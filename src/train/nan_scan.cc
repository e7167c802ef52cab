#include "train/nan_scan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "tensor/views.h"
#include "tfckpt/cast.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kNanScanElements = size_t{1} << 18;

// Works for every IEEE width, since without its sign a NaN is any pattern above `infinity`.
template <typename Bits>
bool any_nan(const uint8_t* bytes, size_t count, Bits infinity) {
  constexpr auto kMagnitude = static_cast<Bits>(static_cast<Bits>(~Bits{0}) >> 1);
  // Adding `headroom` carries into the sign bit only for a NaN. The inner loop has a fixed length
  // and no branch, so that it vectorises.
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
      return any_nan<uint64_t>(bytes, count, 0x7FF0000000000000);
    case DType::kFloat32:
      return any_nan<uint32_t>(bytes, count, 0x7F800000);
    case DType::kBFloat16:
      return any_nan<uint16_t>(bytes, count, 0x7F80);
    case DType::kFloat16:
      return any_nan<uint16_t>(bytes, count, 0x7C00);
    default:
      std::vector<float> wide(count);
      TFCKPT_RETURN_IF_ERROR(cast_elements(dtype, bytes, DType::kFloat32, wide.data(), count));
      return elements_hold_nan(DType::kFloat32, reinterpret_cast<uint8_t*>(wide.data()), count);
  }
}

}  // namespace

absl::StatusOr<bool> view_holds_nan(const TensorView& view) {
  if (!is_floating(view.dtype)) return false;
  const size_t count = element_count(view);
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

}  // namespace tfckpt::internal
