// Summaries of a tensor's numbers, made in bounded memory. Complex numbers count
// by their magnitude.

#ifndef TFCKPT_CLI_VALUES_STATISTICS_H_
#define TFCKPT_CLI_VALUES_STATISTICS_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/tensor_list.h"

namespace tfckpt::cli {

struct Statistics {
  uint64_t nans = 0;
  uint64_t positive_infinities = 0;
  uint64_t negative_infinities = 0;

  // The rest is of the finite numbers, and means nothing if there are none.
  uint64_t finite = 0;
  uint64_t zeros = 0;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double mean = 0;
  // Of the population, like NumPy's.
  double deviation = 0;
  double norm = 0;

  uint64_t infinities() const { return positive_infinities + negative_infinities; }
};

struct Histogram {
  // One more than there are counts. A bin holds its lower edge, and the last its upper too.
  std::vector<double> edges;
  std::vector<uint64_t> counts;
  // The edges are whole numbers, and each bin ends one before the next.
  bool integral = false;
};

// Each reads the tensor once.
absl::StatusOr<Statistics> compute_statistics(const LazyTensor& tensor);
// At most `bins` of equal width over the finite numbers, of which there must be one.
absl::StatusOr<Histogram> compute_histogram(const LazyTensor& tensor, const Statistics& statistics,
                                            size_t bins);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_VALUES_STATISTICS_H_
