#include "inspect/float_format.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/format_text.h"

namespace tfckpt::internal {
namespace {

int columns_of(const std::string& text) { return static_cast<int>(text.size()); }

}  // namespace

std::string float_scalar_text(double value, DType dtype, const char* whole_suffix) {
  if (std::isnan(value)) return "nan";
  const std::string sign = std::signbit(value) ? "-" : "";
  const double magnitude = std::abs(value);
  if (std::isinf(value)) return sign + "inf";

  const bool positional = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e16);
  const Decimal decimal =
      to_decimal(magnitude, dtype, positional ? Notation::kPositional : Notation::kScientific, {});
  const std::string digits =
      sign + decimal.whole + (decimal.fraction.empty() ? "" : ".") + decimal.fraction;
  if (!positional) return digits + exponent_text(decimal.exponent, 2);
  return decimal.fraction.empty() ? digits + whole_suffix : digits;
}

void FloatColumn::measure(int pass, double value) {
  const double magnitude = std::abs(value);
  if (!std::isfinite(value)) {
    any_non_finite_ = true;
    any_minus_infinity_ = any_minus_infinity_ || value < 0;
  } else if (pass == 0) {
    any_negative_ = any_negative_ || std::signbit(value);
    largest_ = std::max(largest_, magnitude);
    if (magnitude > 0) smallest_ = std::min(smallest_, magnitude);
  } else {
    const Decimal decimal = to_decimal(magnitude, dtype_, notation_, digits_);
    left_ = std::max(left_, columns_of(sign_of(std::signbit(value)) + decimal.whole));
    right_ = std::max(right_, columns_of(decimal.fraction));
    if (std::abs(decimal.exponent) >= 100) exponent_digits_ = 3;
  }
}

void FloatColumn::end_pass(int pass) { pass == 0 ? choose_notation() : choose_widths(); }

void FloatColumn::choose_notation() {
  // NumPy works these out in the array's own dtype.
  const bool has_small =
      smallest_ < round_to(dtype_, 1e-4) || round_to(dtype_, largest_ / smallest_) > 1000;
  if (largest_ >= 1e8 || (has_small && !options_.suppress)) notation_ = Notation::kScientific;

  using Mode = PrintOptions::FloatMode;
  if (options_.floatmode != Mode::kUnique) digits_.most = static_cast<int>(options_.precision);
  if (options_.floatmode == Mode::kFixed) digits_.least = digits_.most;
}

void FloatColumn::choose_widths() {
  using Mode = PrintOptions::FloatMode;
  if (notation_ == Notation::kScientific || options_.floatmode == Mode::kFixed ||
      options_.floatmode == Mode::kMaxPrecEqual) {
    digits_ = {right_, right_};
  } else {
    digits_.least = 0;
  }
  if (notation_ == Notation::kScientific) right_ += 2 + exponent_digits_;
  if (sign_ == ' ' && !any_negative_) ++left_;
  if (any_non_finite_) {
    const int infinity = columns_of(options_.infstr) + (sign_ != '-' || any_minus_infinity_);
    left_ = std::max(left_, std::max(columns_of(options_.nanstr), infinity) - right_ - 1);
  }
}

std::string FloatColumn::sign_of(bool negative) const {
  return negative ? "-" : sign_ == '+' ? "+" : "";
}

std::string FloatColumn::padded(double value) const {
  if (!std::isfinite(value)) {
    return format_text(
        "%*s", left_ + 1 + right_,
        sign_of(value < 0) + (std::isnan(value) ? options_.nanstr : options_.infstr));
  }
  const Decimal decimal = to_decimal(std::abs(value), dtype_, notation_, digits_);
  const std::string exponent =
      notation_ == Notation::kScientific ? exponent_text(decimal.exponent, exponent_digits_) : "";
  return format_text("%*s.%-*s", left_, sign_of(std::signbit(value)) + decimal.whole, right_,
                     decimal.fraction + exponent);
}

}  // namespace tfckpt::internal
