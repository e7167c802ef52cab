// Puts the bytes of a stored tensor, or of a stored slice, into a view that may hold another box.

#ifndef TFCKPT_CHECKPOINT_SCATTER_H_
#define TFCKPT_CHECKPOINT_SCATTER_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "tensor/views.h"
#include "tfckpt/shape.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// Where `part` starts among the elements of `whole`, if it is one run of them.
std::optional<uint64_t> position_as_one_run(const Box& part, const Box& whole);

// `bytes` are whole elements, `offset` bytes into the row-major form of the box `stored`. Those
// that the view holds go to their places in it, and the others are dropped.
absl::Status scatter(const Box& stored, uint64_t offset, absl::Span<const uint8_t> bytes,
                     const TensorView& view);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_SCATTER_H_
