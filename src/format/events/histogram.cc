#include "format/events/histogram.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "absl/base/casts.h"
#include "base/text.h"
#include "tfckpt/cast.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Finds a bucket without a search. A double's sign, exponent and first four bits
// of fraction pick a cell, which is narrower than a bucket and so holds at most
// one limit. The outermost cells stretch to zero and to the largest double.
class HistogramBuckets {
 public:
  static constexpr size_t kPositive = 774;
  static constexpr size_t kCount = 2 * kPositive + 3;

  HistogramBuckets() {
    double limit = 1e-12;
    for (size_t i = 0; i < kPositive; ++i, limit *= 1.1) {
      limits_[kPositive - i] = -limit;
      limits_[kPositive + 2 + i] = limit;
    }
    limits_.front() = -DBL_MAX;
    limits_.back() = DBL_MAX;
    for (size_t cell = 0; cell < kCells; ++cell) {
      first_[cell] = search(edge(cell));
      first_[kCells + cell] = search(-edge(cell + 1));
    }
  }

  double limit(size_t bucket) const { return limits_[bucket]; }

  size_t find(double value) const {
    const auto bits = absl::bit_cast<uint64_t>(value);
    const uint64_t magnitude = (bits >> kCellShift) & 0x7FFF;
    const uint64_t cell = std::clamp(magnitude, kFirstCell, kFirstCell + kCells - 1) - kFirstCell;
    const size_t first = first_[(bits >> 63) * kCells + cell];
    return std::min(first + static_cast<size_t>(limits_[first] <= value), kCount - 1);
  }

 private:
  // The cells run from 2^-40, below the least positive limit, to 2^67, above 1e20.
  static constexpr int kCellShift = 48;
  static constexpr uint64_t kFirstCell = (1023 - 40) * 16;
  static constexpr uint64_t kCells = (40 + 67) * 16;

  static double edge(size_t cell) {
    return absl::bit_cast<double>(uint64_t{(kFirstCell + cell) << kCellShift});
  }

  uint16_t search(double value) const {
    return static_cast<uint16_t>(std::upper_bound(limits_.begin(), limits_.end(), value) -
                                 limits_.begin());
  }

  std::array<double, kCount> limits_{};
  // The bucket of each cell's lowest value: the positive cells, then the negative.
  std::array<uint16_t, 2 * kCells> first_{};
};

}  // namespace

absl::StatusOr<Histogram> make_histogram(Numbers values) {
  static const HistogramBuckets& buckets = *new HistogramBuckets;  // Outlasts exit().
  std::array<uint64_t, HistogramBuckets::kCount> counts{};
  double min = DBL_MAX;
  double max = -DBL_MAX;
  double sum = 0;
  double sum_squares = 0;

  std::array<double, 512> block;
  const auto* bytes = static_cast<const uint8_t*>(values.data());
  size_t done = 0;
  do {
    const size_t size = std::min(block.size(), values.size() - done);
    TFCKPT_RETURN_IF_ERROR(cast_elements(values.dtype(), bytes + done * dtype_size(values.dtype()),
                                         DType::kFloat64, block.data(), size));
    for (size_t i = 0; i < size; ++i) {
      const double value = block[i];
      if (!std::isfinite(value)) {
        return absl::InvalidArgumentError(
            cat("a histogram takes finite values, but element ", done + i, " is ", value));
      }
      ++counts[buckets.find(value)];
      min = std::min(min, value);
      max = std::max(max, value);
      sum += value;
      sum_squares += value * value;
    }
    done += size;
  } while (done < values.size());

  Histogram histogram{min, max, static_cast<double>(values.size()), sum, sum_squares, {}, {}};
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0 && i + 1 < counts.size() && counts[i + 1] == 0) continue;
    histogram.limits.push_back(buckets.limit(i));
    histogram.counts.push_back(static_cast<double>(counts[i]));
  }
  return histogram;
}

}  // namespace tfckpt::internal
