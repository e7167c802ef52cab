// `scripts/benchmark --quick` shrinks every workload, to try the benchmark itself.

#ifndef TFCKPT_TESTS_BENCHMARKS_SCALED_H_
#define TFCKPT_TESTS_BENCHMARKS_SCALED_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

namespace bench {

template <typename Count>
Count scaled(Count count) noexcept {
  return std::getenv("TFCKPT_BENCHMARK_QUICK") == nullptr ? count : (count + 63) / 64;
}

// The same for a shape, along its longest axis.
inline std::vector<int64_t> scaled_shape(std::vector<int64_t> shape) {
  int64_t& longest = *std::max_element(shape.begin(), shape.end());
  longest = scaled(longest);
  return shape;
}

}  // namespace bench

#endif  // TFCKPT_TESTS_BENCHMARKS_SCALED_H_
