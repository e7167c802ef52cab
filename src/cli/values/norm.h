// The L2 norm of a stream of numbers.

#ifndef TFCKPT_CLI_VALUES_NORM_H_
#define TFCKPT_CLI_VALUES_NORM_H_

#include <cmath>

namespace tfckpt::cli {

// It sums the squares in units of a power of two near the largest number so far, so they neither
// overflow nor vanish.
class Norm {
 public:
  // Leaves out NaN and the infinities.
  void add(double value) {
    double scaled = std::abs(value) * scale_;
    if (!(scaled < 2)) {
      if (!std::isfinite(value)) return;
      const int exponent = std::ilogb(value);
      squares_ = std::ldexp(squares_, 2 * (exponent_ - exponent));
      exponent_ = exponent;
      scale_ = std::ldexp(1.0, -exponent);
      scaled = value * scale_;
    }
    squares_ += scaled * scaled;
  }

  // 0 if this norm is 0, and otherwise infinite if the other is.
  double divided_by(const Norm& other) const {
    if (squares_ == 0) return 0;
    return std::ldexp(std::sqrt(squares_ / other.squares_), exponent_ - other.exponent_);
  }

 private:
  int exponent_ = -1000;
  double scale_ = std::ldexp(1.0, -exponent_);
  double squares_ = 0;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_VALUES_NORM_H_
