#include "tensor/small_float.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace tfckpt::internal {
namespace {

constexpr int kDoubleMantissaBits = 52;
constexpr int kDoubleBias = 1023;

double power_of_two(int exponent) {
  const uint64_t bits = static_cast<uint64_t>(exponent + kDoubleBias) << kDoubleMantissaBits;
  double value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

int binary_exponent(double magnitude) {
  uint64_t bits = 0;
  std::memcpy(&bits, &magnitude, sizeof bits);
  return static_cast<int>(bits >> kDoubleMantissaBits) - kDoubleBias;
}

}  // namespace

std::optional<SmallFloat> SmallFloat::of(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return SmallFloat{5, 10, 15, kIeee};
    case DType::kBFloat16:
      return SmallFloat{8, 7, 127, kIeee};
    case DType::kFloat8E5M2:
      return SmallFloat{5, 2, 15, kIeee};
    case DType::kFloat8E4M3FN:
      return SmallFloat{4, 3, 7, kAllOnesNan};
    case DType::kFloat8E4M3FNUZ:
      return SmallFloat{4, 3, 8, kMinusZeroNan};
    case DType::kFloat8E4M3B11FNUZ:
      return SmallFloat{4, 3, 11, kMinusZeroNan};
    case DType::kFloat8E5M2FNUZ:
      return SmallFloat{5, 2, 16, kMinusZeroNan};
    case DType::kFloat4E2M1FN:
      return SmallFloat{2, 1, 1, kNone};
    default:
      return std::nullopt;
  }
}

double SmallFloat::decode(uint32_t bits) const {
  const uint32_t sign_bit = 1U << (exponent_bits + mantissa_bits);
  const uint32_t one = 1U << mantissa_bits;
  const uint32_t magnitude = bits & (sign_bit - 1);
  const bool negative = (bits & sign_bit) != 0;

  double value = std::numeric_limits<double>::quiet_NaN();
  if (specials == kIeee && magnitude >= sign_bit - one) {
    if (magnitude == sign_bit - one) value = std::numeric_limits<double>::infinity();
  } else if (!(specials == kAllOnesNan && magnitude == sign_bit - 1) &&
             !(specials == kMinusZeroNan && negative && magnitude == 0)) {
    const auto exponent = static_cast<int>(magnitude >> mantissa_bits);
    const uint32_t digits = exponent == 0 ? magnitude : one | (magnitude & (one - 1));
    value = digits * power_of_two(std::max(exponent, 1) - bias - mantissa_bits);
  }
  return negative ? -value : value;
}

uint32_t SmallFloat::encode(double value) const {
  const uint32_t sign_bit = 1U << (exponent_bits + mantissa_bits);
  const uint32_t one = 1U << mantissa_bits;
  const uint32_t sign = std::signbit(value) ? sign_bit : 0;

  uint32_t largest = sign_bit - 1;
  uint32_t overflow = sign | largest;
  uint32_t nan = overflow;
  if (specials == kIeee) {
    largest = sign_bit - one - 1;
    overflow = sign | (largest + 1);
    nan = overflow | (one >> 1);
  } else if (specials == kAllOnesNan) {
    --largest;
  } else if (specials == kMinusZeroNan) {
    nan = overflow = sign_bit;
  }
  if (std::isnan(value)) return nan;

  const double magnitude = std::fabs(value);
  const int exponent = std::max(binary_exponent(magnitude), 1 - bias);
  if (exponent + bias >= (1 << exponent_bits)) return overflow;
  // Adding 2^52 leaves no fraction, so the sum is rounded to nearest even. A carry
  // out of the mantissa then lands in the exponent, where it belongs.
  const double shift = power_of_two(kDoubleMantissaBits);
  const double digits = (magnitude * power_of_two(mantissa_bits - exponent) + shift) - shift;
  const uint32_t bits =
      static_cast<uint32_t>(exponent + bias - 1) * one + static_cast<uint32_t>(digits);
  if (bits > largest) return overflow;
  return bits == 0 && specials == kMinusZeroNan ? 0 : sign | bits;
}

}  // namespace tfckpt::internal
