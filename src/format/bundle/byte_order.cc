#include "format/bundle/byte_order.h"

#include <algorithm>
#include <cstddef>

namespace tfckpt::internal {
namespace {

// A constant width lets the compiler use the processor's swap and shuffle instructions.
template <size_t kWidth>
void reverse_each(absl::Span<uint8_t> bytes) {
  uint8_t* element = bytes.data();
  for (size_t left = bytes.size() / kWidth; left > 0; --left, element += kWidth) {
    std::reverse(element, element + kWidth);
  }
}

}  // namespace

void swap_bytes(DType dtype, absl::Span<uint8_t> bytes) {
  const size_t width = word_size(dtype);
  if (width == 2) reverse_each<2>(bytes);
  if (width == 4) reverse_each<4>(bytes);
  if (width == 8) reverse_each<8>(bytes);
}

}  // namespace tfckpt::internal
