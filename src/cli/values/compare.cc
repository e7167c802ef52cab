#include "cli/values/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

#include "tensor/numbers.h"
#include "tfckpt/inspect.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

double distance_between(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a) || std::isnan(b) ? std::numeric_limits<double>::infinity() : std::abs(a - b);
}

std::string element_text(DType dtype, Bytes element) {
  const absl::StatusOr<Tensor> scalar = Tensor::from_bytes(dtype, {}, element);
  std::ostringstream text;
  if (scalar.ok()) print_tensor(text, *scalar).IgnoreError();
  return text.str().substr(0, text.str().find('\n'));
}

class NumberComparison {
 public:
  NumberComparison(DType a, DType b, const Tolerance& tolerance)
      : a_(a), b_(b), tolerance_(tolerance) {}

  const Difference& difference() const { return difference_; }

  // Takes the same elements of both tensors.
  absl::Status add(Bytes a, Bytes b) {
    const size_t a_size = dtype_size(a_);
    const size_t b_size = dtype_size(b_);
    const size_t count = a.size() / a_size;
    const uint64_t first = seen_;
    seen_ += count;
    if (a_ == b_ && std::memcmp(a.data(), b.data(), a.size()) == 0) return absl::OkStatus();

    TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(a_, a, x_));
    TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(b_, b, y_));
    const bool beyond_doubles =
        internal::is_integral(a_) && internal::is_integral(b_) && a_size == 8 && b_size == 8;
    const bool complex = internal::is_complex(a_);
    for (size_t i = 0; i < count; ++i) {
      if (complex) {
        record(first + i,
               std::hypot(distance_between(x_[2 * i], y_[2 * i]),
                          distance_between(x_[2 * i + 1], y_[2 * i + 1])),
               std::hypot(y_[2 * i], y_[2 * i + 1]));
      } else if (beyond_doubles) {
        const absl::int128 gap =
            internal::integer_at(a_, &a[i * 8]) - internal::integer_at(b_, &b[i * 8]);
        record(first + i, std::abs(static_cast<double>(gap)), std::abs(y_[i]));
      } else {
        record(first + i, distance_between(x_[i], y_[i]), std::abs(y_[i]));
      }
    }
    if (const size_t i = difference_.place - first; difference_.count > 0 && i < count) {
      difference_.largest_pair = element_text(a_, a.subspan(i * a_size, a_size)) + " -> " +
                                 element_text(b_, b.subspan(i * b_size, b_size));
    }
    return absl::OkStatus();
  }

 private:
  void record(uint64_t place, double distance, double magnitude) {
    const bool finite = std::isfinite(distance) && std::isfinite(magnitude);
    if (distance == 0) return;
    if (finite && distance <= tolerance_.absolute + tolerance_.relative * magnitude) return;
    ++difference_.count;
    if (distance > difference_.largest.value_or(0)) {
      difference_.largest = distance;
      difference_.place = place;
    }
    difference_.largest_relative = std::max(difference_.largest_relative.value_or(0),
                                            finite ? distance / magnitude : distance);
  }

  const DType a_;
  const DType b_;
  const Tolerance tolerance_;
  uint64_t seen_ = 0;
  std::vector<double> x_;
  std::vector<double> y_;
  Difference difference_;
};

absl::StatusOr<Difference> compare_strings(const LazyTensor& a, const LazyTensor& b) {
  TFCKPT_ASSIGN_OR_RETURN(const Tensor loaded_a, a.load());
  TFCKPT_ASSIGN_OR_RETURN(const Tensor loaded_b, b.load());
  TFCKPT_ASSIGN_OR_RETURN(const auto x, loaded_a.values<std::string>());
  TFCKPT_ASSIGN_OR_RETURN(const auto y, loaded_b.values<std::string>());
  Difference difference;
  for (size_t i = 0; i < x.size(); ++i) {
    if (x[i] != y[i] && difference.count++ == 0) difference.place = i;
  }
  return difference;
}

}  // namespace

bool comparable(DType a, DType b) {
  return a == b || (!holds_strings(a) && !holds_strings(b) &&
                    internal::is_complex(a) == internal::is_complex(b));
}

absl::StatusOr<Difference> compare_values(const LazyTensor& a, const LazyTensor& b,
                                          const Tolerance& tolerance) {
  if (holds_strings(a.dtype)) return compare_strings(a, b);
  TFCKPT_ASSIGN_OR_RETURN(const Stream other, b.open());
  NumberComparison comparison(a.dtype, b.dtype, tolerance);
  std::vector<uint8_t> counterpart;
  TFCKPT_RETURN_IF_ERROR(drain(a, [&](Bytes chunk) {
    counterpart.resize(chunk.size() / dtype_size(a.dtype) * dtype_size(b.dtype));
    TFCKPT_RETURN_IF_ERROR(other->read(absl::MakeSpan(counterpart)));
    return comparison.add(chunk, counterpart);
  }));
  return comparison.difference();
}

}  // namespace tfckpt::cli
