// TensorFlow 1's histogram.
//
// The positive limits start at 1e-12 and grow by a tenth while below 1e20. With
// their negatives, zero and the largest double of each sign they make 1551. A
// value counts under the first limit that is strictly greater.

#ifndef TFCKPT_FORMAT_EVENTS_HISTOGRAM_H_
#define TFCKPT_FORMAT_EVENTS_HISTOGRAM_H_

#include "absl/status/statusor.h"
#include "tfckpt/summary.h"

namespace tfckpt::internal {

// Each run of empty buckets becomes one. InvalidArgument if a value is not a
// finite real number.
absl::StatusOr<Histogram> make_histogram(Numbers values);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_EVENTS_HISTOGRAM_H_
