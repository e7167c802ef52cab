// The elements of any numeric dtype as doubles or integers.

#ifndef TFCKPT_TENSOR_NUMBERS_H_
#define TFCKPT_TENSOR_NUMBERS_H_

#include <cstdint>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "tfckpt/dtype.h"

namespace tfckpt::internal {

inline bool is_complex(DType dtype) {
  return dtype == DType::kComplex64 || dtype == DType::kComplex128;
}
// Real or complex floating point.
inline bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }
// With bool and the quantized types.
inline bool is_integral(DType dtype) { return dtype_size(dtype) > 0 && !is_inexact(dtype); }

// The dtype of the halves of a complex number; otherwise `dtype` itself.
DType part_of(DType dtype);

// Replaces `numbers` with the elements in `bytes`, a complex one giving two.
absl::Status decode_numbers(DType dtype, absl::Span<const uint8_t> bytes,
                            std::vector<double>& numbers);

// One element, at any alignment, of a real dtype; and exactly, one of an integral dtype.
double real_at(DType dtype, const void* element);
absl::int128 integer_at(DType dtype, const void* element);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_NUMBERS_H_
