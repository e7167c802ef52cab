// The inner loop of the search for NaN (tensor/nan_scan.h), on the widest vectors there are.

#ifndef TFCKPT_OS_NAN_KERNELS_H_
#define TFCKPT_OS_NAN_KERNELS_H_

#include <cstddef>
#include <cstdint>

namespace tfckpt::os {

// Tells NaN in any floating-point format with integer operations, eight bytes at a time. Each
// field has its value repeated for every number in those bytes. With y = number ^ flip, the number
// is NaN if adding `headroom` to the rest of y carries into the top bit, and y | either_sign has
// that bit set. Zero is never NaN.
struct NanPattern {
  uint64_t top_bit = 0;
  uint64_t flip = 0;
  uint64_t headroom = 0;
  uint64_t either_sign = 0;
};

// `data` holds whole numbers, and need not be aligned.
bool any_nan(const NanPattern& pattern, const uint8_t* data, size_t size);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_NAN_KERNELS_H_
