// Reads a column-major array (what NumPy calls Fortran order) from a file in row-major order,
// in bounded memory.

#ifndef TFCKPT_CHECKPOINT_NPZ_FORTRAN_ORDER_H_
#define TFCKPT_CHECKPOINT_NPZ_FORTRAN_ORDER_H_

#include <cstddef>
#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "checkpoint/lazy_tensor.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal {

// Fills `out` from `offset` on in an array's bytes.
using ReadAt = std::function<absl::Status(uint64_t offset, MutableBytes out)>;

inline constexpr uint64_t kTransposeWindowBytes = 32 << 20;

// Assembles the result `window_bytes` at a time. An array that fits in one window is read
// once, from start to end. The array has an axis and an element, and `element_size` is not 0.
Stream row_major_stream(ReadAt column_major, const Shape& shape, uint64_t element_size,
                        uint64_t window_bytes = kTransposeWindowBytes);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_NPZ_FORTRAN_ORDER_H_
