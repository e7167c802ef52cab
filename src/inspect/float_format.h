// How NumPy writes float16, float32 and float64 numbers.

#ifndef TFCKPT_INSPECT_FLOAT_FORMAT_H_
#define TFCKPT_INSPECT_FLOAT_FORMAT_H_

#include <limits>
#include <string>

#include "inspect/decimal.h"
#include "tfckpt/dtype.h"
#include "tfckpt/inspect.h"

namespace tfckpt::internal {

// A number on its own: "1.5", "1e-05", "nan". A whole one ends in `whole_suffix`.
std::string float_scalar_text(double value, DType dtype, const char* whole_suffix);

// The numbers of an array share a notation and line up at the point. Give each to
// measure() in pass 0, which picks the notation, and again in pass 1, which finds the widths.
class FloatColumn {
 public:
  static constexpr int kPasses = 2;

  FloatColumn(DType dtype, const PrintOptions& options, char sign)
      : dtype_(dtype), options_(options), sign_(sign) {}

  void measure(int pass, double value);
  void end_pass(int pass);
  std::string padded(double value) const;

 private:
  void choose_notation();
  void choose_widths();
  std::string sign_of(bool negative) const;

  const DType dtype_;
  const PrintOptions& options_;
  const char sign_;

  // The extreme magnitudes among the finite numbers other than zero.
  double largest_ = 0;
  double smallest_ = std::numeric_limits<double>::infinity();
  bool any_negative_ = false;
  bool any_non_finite_ = false;
  bool any_minus_infinity_ = false;

  Notation notation_ = Notation::kPositional;
  DigitRange digits_;
  // The columns before and after the point.
  int left_ = 0;
  int right_ = 0;
  int exponent_digits_ = 2;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_INSPECT_FLOAT_FORMAT_H_
