// The decimal digits of floating-point numbers. Nothing here depends on the locale.

#ifndef TFCKPT_INSPECT_DECIMAL_H_
#define TFCKPT_INSPECT_DECIMAL_H_

#include <optional>
#include <string>

#include "tfckpt/dtype.h"

namespace tfckpt::internal {

enum class Notation { kPositional, kScientific };

// An unsigned number: whole.fraction, times ten to the exponent if scientific.
struct Decimal {
  std::string whole;
  std::string fraction;
  int exponent = 0;
};

// Bounds on the digits after the point.
struct DigitRange {
  std::optional<int> least;
  std::optional<int> most;
};

// The fewest digits that tell `magnitude` from its neighbours in `dtype` (float16,
// float32 or float64). If those are outside `range`, its exact value is rounded to
// the bound instead. Zeros end the fraction only to reach `range.least`.
Decimal to_decimal(double magnitude, DType dtype, Notation notation, const DigitRange& range);

// "e+05", with at least `digits` digits.
std::string exponent_text(int exponent, int digits);

// The nearest value that `dtype` has.
double round_to(DType dtype, double value);

}  // namespace tfckpt::internal

#endif  // TFCKPT_INSPECT_DECIMAL_H_
