#include "train/difference.h"

#include <algorithm>
#include <complex>
#include <cstddef>
#include <string>
#include <vector>

#include "tensor/numbers.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kComparedAtOnce = 4096;

// Holds every int64 and uint64 exactly, which long double does not with MSVC or on Apple's Arm64.
struct WideNumber {
  std::complex<double> nearest;
  double rest = 0;
};

bool are_within(const WideNumber& a, const WideNumber& b, double atol) {
  // Equal infinities match, although their difference is NaN.
  if (a.nearest == b.nearest && a.rest == b.rest) return true;
  return std::abs(a.nearest - b.nearest + (a.rest - b.rest)) <= atol;
}

// False if the elements are not numbers.
bool widen_elements(const Tensor& tensor, size_t first, std::vector<WideNumber>& out) {
  const DType dtype = tensor.dtype();
  const size_t size = dtype_size(dtype);
  if (size == 0) return false;
  const absl::Span<const uint8_t> bytes = tensor.bytes().subspan(first * size, out.size() * size);
  std::vector<double> numbers;
  if (!decode_numbers(dtype, bytes, numbers).ok()) return false;
  const bool beyond_doubles = is_integral(dtype) && size == 8;
  for (size_t i = 0; i < out.size(); ++i) {
    if (beyond_doubles) {
      const absl::int128 rest = integer_at(dtype, &bytes[i * size]) - absl::int128(numbers[i]);
      out[i] = {numbers[i], static_cast<double>(rest)};
    } else {
      out[i] = {is_complex(dtype) ? std::complex(numbers[2 * i], numbers[2 * i + 1]) : numbers[i]};
    }
  }
  return true;
}

}  // namespace

std::optional<int64_t> first_differing_element(const Tensor& a, const Tensor& b, double atol) {
  if (a.shape() != b.shape()) return -1;
  const auto count = static_cast<size_t>(a.shape().num_elements());
  if (holds_strings(a.dtype()) && holds_strings(b.dtype())) {
    const absl::Span<const std::string> left = *a.values<std::string>();
    const absl::Span<const std::string> right = *b.values<std::string>();
    const auto differing = std::mismatch(left.begin(), left.end(), right.begin()).first;
    return differing == left.end() ? std::nullopt
                                   : std::optional<int64_t>(differing - left.begin());
  }
  std::vector<WideNumber> left;
  std::vector<WideNumber> right;
  for (size_t done = 0; done < count; done += kComparedAtOnce) {
    left.resize(std::min(count - done, kComparedAtOnce));
    right.resize(left.size());
    if (!widen_elements(a, done, left) || !widen_elements(b, done, right)) return 0;
    for (size_t i = 0; i < left.size(); ++i) {
      if (!are_within(left[i], right[i], atol)) return static_cast<int64_t>(done + i);
    }
  }
  return std::nullopt;
}

}  // namespace tfckpt::internal
