// The elements of any numeric dtype as doubles.

#ifndef TFCKPT_CLI_VALUES_NUMBERS_H_
#define TFCKPT_CLI_VALUES_NUMBERS_H_

#include <cstdint>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "tfckpt/dtype.h"
#include "tfckpt/shape.h"

namespace tfckpt::cli {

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

// One element of an integral dtype, exactly.
absl::int128 integer_at(DType dtype, const uint8_t* element);

// The index, as "[2, 0]", of the element at a row-major `offset`.
Shape index_of(uint64_t offset, const Shape& shape);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_VALUES_NUMBERS_H_
