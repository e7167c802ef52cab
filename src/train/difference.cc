#include "train/difference.h"

#include <algorithm>
#include <complex>
#include <cstddef>
#include <string>
#include <vector>

#include "tfckpt/cast.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kComparedAtOnce = 4096;

// Wide enough for every int64 and uint64 where long double has 64 bits or more.
using WideNumber = std::complex<long double>;

template <typename T>
bool widen_as(const Tensor& tensor, size_t first, std::vector<WideNumber>& out) {
  const auto values = tensor.values<T>();
  if (!values.ok()) return false;
  for (size_t i = 0; i < out.size(); ++i) {
    if constexpr (std::is_integral_v<T>) {
      out[i] = static_cast<long double>((*values)[first + i]);
    } else {
      out[i] = WideNumber((*values)[first + i]);
    }
  }
  return true;
}

// False if the elements are not numbers.
bool widen_elements(const Tensor& tensor, size_t first, std::vector<WideNumber>& out) {
  switch (tensor.dtype()) {
    case DType::kInt64:
      return widen_as<int64_t>(tensor, first, out);
    case DType::kUInt64:
      return widen_as<uint64_t>(tensor, first, out);
    case DType::kComplex64:
      return widen_as<std::complex<float>>(tensor, first, out);
    case DType::kComplex128:
      return widen_as<std::complex<double>>(tensor, first, out);
    default:
      std::vector<double> reals(out.size());
      const uint8_t* in = tensor.bytes().data() + first * dtype_size(tensor.dtype());
      if (!cast_elements(tensor.dtype(), in, DType::kFloat64, reals.data(), reals.size()).ok()) {
        return false;
      }
      std::copy(reals.begin(), reals.end(), out.begin());
      return true;
  }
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
      // Equal infinities match, although their difference is NaN.
      if (left[i] == right[i] || std::abs(left[i] - right[i]) <= atol) continue;
      return static_cast<int64_t>(done + i);
    }
  }
  return std::nullopt;
}

}  // namespace tfckpt::internal
