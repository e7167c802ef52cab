#include "cli/values/statistics.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "tensor/numbers.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// `visit` may change the numbers that it is given.
absl::Status visit_reals(const LazyTensor& tensor,
                         const std::function<void(std::vector<double>&)>& visit) {
  std::vector<double> numbers;
  return drain(tensor, [&](Bytes chunk) {
    TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(tensor.dtype, chunk, numbers));
    if (internal::is_complex(tensor.dtype)) {
      for (size_t i = 0; i < numbers.size() / 2; ++i) {
        numbers[i] = std::hypot(numbers[2 * i], numbers[2 * i + 1]);
      }
      numbers.resize(numbers.size() / 2);
    }
    visit(numbers);
    return absl::OkStatus();
  });
}

// Counts the numbers that are not finite, and removes them.
void take_non_finite(std::vector<double>& numbers, Statistics& statistics) {
  size_t kept = 0;
  for (const double number : numbers) {
    if (std::isfinite(number)) {
      numbers[kept++] = number;
    } else {
      ++(std::isnan(number) ? statistics.nans
         : number > 0       ? statistics.positive_infinities
                            : statistics.negative_infinities);
    }
  }
  numbers.resize(kept);
}

// Finds the moments of a chunk on its own, then merges them with those so far. Scaling by
// a power of two keeps the squares from overflowing or vanishing.
void add_finite(const std::vector<double>& numbers, Statistics& statistics) {
  if (numbers.empty()) return;
  double low = numbers[0];
  double high = numbers[0];
  for (const double number : numbers) {
    low = std::min(low, number);
    high = std::max(high, number);
    statistics.zeros += number == 0;
  }
  const double scale = std::exp2(std::max(std::logb(std::max(-low, high)), -1000.0));
  const double shrink = 1 / scale;
  const auto count = static_cast<double>(numbers.size());
  double sum = 0;
  for (const double number : numbers) sum += number * shrink;
  const double centre = std::clamp(sum / count, low * shrink, high * shrink);
  double squares = 0;
  for (const double number : numbers) {
    squares += (number * shrink - centre) * (number * shrink - centre);
  }

  statistics.finite += numbers.size();
  const double share = count / static_cast<double>(statistics.finite);
  const double half_gap = centre * scale / 2 - statistics.mean / 2;
  statistics.deviation = std::hypot(std::sqrt(1 - share) * statistics.deviation,
                                    std::sqrt(share * squares / count) * scale,
                                    2 * std::sqrt(share * (1 - share)) * half_gap);
  statistics.mean = 2 * (statistics.mean / 2 + share * half_gap);
  statistics.min = std::min(statistics.min, low);
  statistics.max = std::max(statistics.max, high);
}

Histogram empty_histogram(DType dtype, double low, double high, size_t bins) {
  constexpr double kExactIntegers = 0x1p52;
  Histogram histogram;
  histogram.integral = internal::is_integral(dtype) && std::max(-low, high) < kExactIntegers;
  if (histogram.integral) {
    const auto span = static_cast<uint64_t>(high - low) + 1;
    const uint64_t width = (span + bins - 1) / bins;
    for (uint64_t edge = 0; edge < span + width; edge += width) {
      histogram.edges.push_back(low + static_cast<double>(std::min(edge, span)));
    }
  } else {
    if (low == high) bins = 1;
    histogram.edges.push_back(low);
    for (size_t i = 1; i < bins; ++i) {
      const double part = static_cast<double>(i) / static_cast<double>(bins);
      histogram.edges.push_back(
          std::clamp(low * (1 - part) + high * part, histogram.edges.back(), high));
    }
    histogram.edges.push_back(high);
  }
  histogram.counts.resize(histogram.edges.size() - 1);
  return histogram;
}

}  // namespace

absl::StatusOr<Statistics> compute_statistics(const LazyTensor& tensor) {
  Statistics statistics;
  TFCKPT_RETURN_IF_ERROR(visit_reals(tensor, [&](std::vector<double>& numbers) {
    take_non_finite(numbers, statistics);
    add_finite(numbers, statistics);
  }));
  statistics.norm = std::hypot(statistics.mean, statistics.deviation) *
                    std::sqrt(static_cast<double>(statistics.finite));
  return statistics;
}

absl::StatusOr<Histogram> compute_histogram(const LazyTensor& tensor, const Statistics& statistics,
                                            size_t bins) {
  Histogram histogram = empty_histogram(tensor.dtype, statistics.min, statistics.max, bins);
  const std::vector<double>& edges = histogram.edges;
  const size_t last = histogram.counts.size() - 1;
  const double width = edges[1] - edges[0];
  TFCKPT_RETURN_IF_ERROR(visit_reals(tensor, [&](const std::vector<double>& numbers) {
    for (const double number : numbers) {
      if (!std::isfinite(number)) continue;
      // Rounding can put the guess beside the right bin.
      const double guess = (number - edges[0]) / width;
      size_t bin =
          guess >= 0 && guess < static_cast<double>(last) ? static_cast<size_t>(guess) : last;
      while (bin > 0 && number < edges[bin]) --bin;
      while (bin < last && number >= edges[bin + 1]) ++bin;
      ++histogram.counts[bin];
    }
  }));
  return histogram;
}

}  // namespace tfckpt::cli
