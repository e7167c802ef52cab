// Copies between a strided tensor and a range of its row-major form.

#ifndef TFCKPT_TENSOR_STRIDED_COPY_H_
#define TFCKPT_TENSOR_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

struct StridedAxis {
  int64_t size = 0;
  // In bytes.
  int64_t stride = 0;
};

using StridedAxes = absl::InlinedVector<StridedAxis, 4>;

// A copier for the elements that `axes` reach from `data`. There is at least one axis,
// none is empty, and `element_size` is 1, 2, 4, 8 or 16.
std::shared_ptr<Copier> strided_copier(uint8_t* data, size_t element_size, StridedAxes axes);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_STRIDED_COPY_H_
