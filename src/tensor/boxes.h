// Arithmetic on the boxes of one tensor. All have its rank and fit a valid shape.

#ifndef TFCKPT_TENSOR_BOXES_H_
#define TFCKPT_TENSOR_BOXES_H_

#include <cstdint>
#include <limits>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal {

// The box that two boxes have in common; none if they share no element.
std::optional<Box> intersect(const Box& a, const Box& b);

// How many elements they have in common. Disjoint slices cover a box exactly when
// these add up to its num_elements().
int64_t shared_elements(const Box& a, const Box& b);

// InvalidArgument, naming two of them, if any overlap. It takes O(n log n) for any way
// in which people cut tensors, and is ResourceExhausted rather than slow for others.
absl::Status check_disjoint(absl::Span<const Box* const> boxes);

// The same, and also if they leave a part of `shape` uncovered.
absl::Status check_tiling(const Shape& shape, absl::Span<const Box* const> boxes);

// Calls `visit` for each longest run of shared elements that is contiguous in the
// row-major forms of both boxes, in ascending order, until one call fails. Positions
// count elements from each box's own first. Only those whose position in `from` is in
// [first, last) are visited, and the others cost nothing, so a slice can be scattered
// chunk by chunk.
absl::Status for_each_run(
    const Box& from, const Box& to,
    absl::FunctionRef<absl::Status(uint64_t from_position, uint64_t to_position, uint64_t count)>
        visit,
    uint64_t first = 0, uint64_t last = std::numeric_limits<uint64_t>::max());

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_BOXES_H_
