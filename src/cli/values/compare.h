// Compares the elements of two tensors of one shape.

#ifndef TFCKPT_CLI_VALUES_COMPARE_H_
#define TFCKPT_CLI_VALUES_COMPARE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/tensor_list.h"

namespace tfckpt::cli {

// Numbers agree if |a - b| <= absolute + relative * |b|, as in numpy.isclose. NaN agrees
// only with NaN, and an infinity only with itself.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

// Of the elements that do not agree, but for the last field.
struct Difference {
  uint64_t count = 0;
  // The row-major place of the largest, or for strings of the first.
  uint64_t place = 0;
  // None for strings. Infinite where just one side is NaN.
  std::optional<double> largest;
  // The two numbers that are furthest apart, as text: "0.5 -> 0.75".
  std::string largest_pair;
  // The largest |a - b| / |b|.
  std::optional<double> largest_relative;
  // The L2 norm of a - b over that of b, whatever the tolerance. NaN and infinities that both sides
  // have are left out, and any other makes it infinite, as does a b of zeros. None for strings.
  std::optional<double> relative_l2;
};

// Whether compare_values() takes tensors of these dtypes.
bool comparable(DType a, DType b);

absl::StatusOr<Difference> compare_values(const LazyTensor& a, const LazyTensor& b,
                                          const Tolerance& tolerance);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_VALUES_COMPARE_H_
