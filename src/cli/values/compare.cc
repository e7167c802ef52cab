#include "cli/values/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

#include "cli/values/norm.h"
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

  // Equal bytes at the start were not decoded, since most such tensors turn out to be equal
  // throughout. If this one has not, their share of the norm is read from `b` again.
  absl::StatusOr<Difference> finish(const LazyTensor& b) {
    if (equal_bytes_at_start_ > 0 && has_decoded_) {
      TFCKPT_ASSIGN_OR_RETURN(const Stream again, b.open());
      std::vector<uint8_t> chunk;
      for (uint64_t left = equal_bytes_at_start_; left > 0; left -= chunk.size()) {
        chunk.resize(std::min<uint64_t>(left, 1 << 20));
        TFCKPT_RETURN_IF_ERROR(again->read(absl::MakeSpan(chunk)));
        TFCKPT_RETURN_IF_ERROR(decode_b(chunk));
      }
    }
    difference_.relative_l2 =
        infinitely_far_ ? std::numeric_limits<double>::infinity() : gaps_.divided_by(b_norm_);
    return difference_;
  }

  // Takes the same elements of both tensors.
  absl::Status add(Bytes a, Bytes b) {
    const size_t a_size = dtype_size(a_);
    const size_t b_size = dtype_size(b_);
    const size_t count = a.size() / a_size;
    const uint64_t first = seen_;
    seen_ += count;
    if (a_ == b_ && std::memcmp(a.data(), b.data(), a.size()) == 0) {
      if (has_decoded_) return decode_b(b);
      equal_bytes_at_start_ += b.size();
      return absl::OkStatus();
    }

    has_decoded_ = true;
    TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(a_, a, x_));
    TFCKPT_RETURN_IF_ERROR(decode_b(b));
    const bool beyond_doubles =
        internal::is_integral(a_) && internal::is_integral(b_) && a_size == 8 && b_size == 8;
    const bool complex = internal::is_complex(a_);
    for (size_t i = 0; i < count; ++i) {
      if (complex) {
        record(first + i,
               std::hypot(add_gap(x_[2 * i], y_[2 * i]), add_gap(x_[2 * i + 1], y_[2 * i + 1])),
               std::hypot(y_[2 * i], y_[2 * i + 1]));
      } else if (beyond_doubles) {
        const absl::int128 gap =
            internal::integer_at(a_, &a[i * 8]) - internal::integer_at(b_, &b[i * 8]);
        record(first + i, add_gap(static_cast<double>(gap), 0), std::abs(y_[i]));
      } else {
        record(first + i, add_gap(x_[i], y_[i]), std::abs(y_[i]));
      }
    }
    if (const size_t i = difference_.place - first; difference_.count > 0 && i < count) {
      difference_.largest_pair = element_text(a_, a.subspan(i * a_size, a_size)) + " -> " +
                                 element_text(b_, b.subspan(i * b_size, b_size));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status decode_b(Bytes b) {
    TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(b_, b, y_));
    for (const double value : y_) b_norm_.add(value);
    return absl::OkStatus();
  }

  // Adds the distance between two numbers to the norm of the gaps, and gives it.
  double add_gap(double a, double b) {
    const double distance = distance_between(a, b);
    if (std::isfinite(distance)) {
      gaps_.add(distance);
    } else if (std::isfinite(a) && std::isfinite(b)) {
      // It is too large for a double, but its square is that of its half four times.
      for (int i = 0; i < 4; ++i) gaps_.add(a / 2 - b / 2);
    } else {
      infinitely_far_ = true;
    }
    return distance;
  }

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
  uint64_t equal_bytes_at_start_ = 0;
  bool has_decoded_ = false;
  Norm gaps_;
  Norm b_norm_;
  bool infinitely_far_ = false;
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
  return comparison.finish(b);
}

}  // namespace tfckpt::cli
