#include "inspect/decimal.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>

#include "absl/strings/charconv.h"
#include "absl/strings/str_cat.h"
#include "base/format_text.h"
#include "tensor/numbers.h"
#include "tfckpt/cast.h"

namespace tfckpt::internal {
namespace {

// Takes "12.5" or "1.25e+01".
Decimal split_decimal(const std::string& text) {
  const size_t e = std::min(text.find('e'), text.size());
  const size_t point = std::min(text.find('.'), e);
  Decimal decimal{text.substr(0, point), point < e ? text.substr(point + 1, e - point - 1) : ""};
  if (e < text.size()) decimal.exponent = std::atoi(text.c_str() + e + 1);
  return decimal;
}

template <typename Float>
Decimal shortest_of(Float value) {
  std::array<char, 32> text{};
  char* const begin = text.data();
  char* const end = std::to_chars(begin, begin + 32, value, std::chars_format::scientific).ptr;
  return split_decimal({begin, end});
}

// The standard library has no float16, so this tries each length in turn. At a power
// of two the gap above is the wider one, and the farther candidate may be the one that fits.
Decimal shortest_of_half(double value) {
  for (int places = 0;; ++places) {
    const Decimal nearest = split_decimal(format_text("%.*e", places, value));
    const int digits = std::atoi((nearest.whole + nearest.fraction).c_str());
    for (const int candidate : {digits, digits + 1}) {
      const std::string text = absl::StrCat(candidate, "e", nearest.exponent - places);
      double parsed = 0;
      absl::from_chars(text.data(), text.data() + text.size(), parsed);
      if (round_to(DType::kFloat16, parsed) == value) return shortest_of(parsed);
    }
  }
}

Decimal to_positional(const Decimal& scientific) {
  std::string digits = scientific.whole + scientific.fraction;
  if (scientific.exponent < 0) {
    return {"0", std::string(static_cast<size_t>(-scientific.exponent - 1), '0') + digits};
  }
  const size_t point = static_cast<size_t>(scientific.exponent) + 1;
  digits.resize(std::max(digits.size(), point), '0');
  return {digits.substr(0, point), digits.substr(point)};
}

}  // namespace

Decimal to_decimal(double magnitude, DType dtype, Notation notation, const DigitRange& range) {
  const Decimal shortest = dtype == DType::kFloat16   ? shortest_of_half(magnitude)
                           : dtype == DType::kFloat32 ? shortest_of(static_cast<float>(magnitude))
                                                      : shortest_of(magnitude);
  const bool positional = notation == Notation::kPositional;
  // The digits after the point. It is negative if they end before the units: -2 for 65500.
  const int places =
      static_cast<int>(shortest.fraction.size()) - (positional ? shortest.exponent : 0);
  int wanted = places;
  if (range.least) wanted = std::max(wanted, *range.least);
  if (range.most) wanted = std::min(wanted, *range.most);
  if (wanted == places) return positional ? to_positional(shortest) : shortest;

  Decimal rounded = split_decimal(positional ? format_text("%.*f", wanted, magnitude)
                                             : format_text("%.*e", wanted, magnitude));
  rounded.fraction.resize(std::max(rounded.fraction.find_last_not_of('0') + 1,
                                   static_cast<size_t>(range.least.value_or(0))));
  return rounded;
}

std::string exponent_text(int exponent, int digits) {
  return format_text("e%c%0*d", exponent < 0 ? '-' : '+', digits, std::abs(exponent));
}

double round_to(DType dtype, double value) {
  uint64_t narrow = 0;
  cast_elements(DType::kFloat64, &value, dtype, &narrow, 1).IgnoreError();
  return real_at(dtype, &narrow);
}

}  // namespace tfckpt::internal
