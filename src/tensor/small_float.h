// Floating-point formats of 16 bits and fewer, which C++17 has no types for.

#ifndef TFCKPT_TENSOR_SMALL_FLOAT_H_
#define TFCKPT_TENSOR_SMALL_FLOAT_H_

#include <cstdint>
#include <optional>

#include "tfckpt/dtype.h"

namespace tfckpt::internal {

// A sign bit, an exponent and a mantissa, with subnormals.
struct SmallFloat {
  enum Specials {
    kIeee,          // The top exponent holds the infinities and NaNs.
    kAllOnesNan,    // No infinity; the largest magnitude is NaN.
    kMinusZeroNan,  // No infinity or -0; the pattern of -0 is NaN.
    kNone,          // Only finite values.
  };

  static std::optional<SmallFloat> of(DType dtype);

  double decode(uint32_t bits) const;

  // Rounds to nearest even. What is too large becomes infinity, else NaN, else the
  // largest value.
  uint32_t encode(double value) const;

  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_SMALL_FLOAT_H_
