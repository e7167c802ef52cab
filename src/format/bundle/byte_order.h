// Elements of a big-endian bundle.

#ifndef TFCKPT_FORMAT_BUNDLE_BYTE_ORDER_H_
#define TFCKPT_FORMAT_BUNDLE_BYTE_ORDER_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "tfckpt/dtype.h"

namespace tfckpt::internal {

// The size of the numbers that an element is made of: half of it, if it is complex.
inline size_t word_size(DType dtype) {
  const bool is_complex = dtype == DType::kComplex64 || dtype == DType::kComplex128;
  return dtype_size(dtype) / (is_complex ? 2 : 1);
}

// Reverses the bytes of each element (of each half of a complex one) in place. `bytes`
// is a whole number of elements, at any alignment. Checksums are taken before this.
void swap_bytes(DType dtype, absl::Span<uint8_t> bytes);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_BUNDLE_BYTE_ORDER_H_
