// A walk over the elements of strided memory.

#ifndef TFCKPT_TENSOR_ODOMETER_H_
#define TFCKPT_TENSOR_ODOMETER_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "tensor/strided_copy.h"

namespace tfckpt::internal {

inline int64_t positions_in(absl::Span<const StridedAxis> axes) {
  int64_t count = 1;
  for (const StridedAxis& axis : axes) count *= axis.size;
  return count;
}

// Steps through the positions of some axes in row-major order.
class Odometer {
 public:
  Odometer(absl::Span<const StridedAxis> axes, int64_t position)
      : axes_(axes), index_(axes.size()) {
    for (size_t i = axes.size(); i-- > 0; position /= axes[i].size) {
      index_[i] = position % axes[i].size;
      offset_ += index_[i] * axes[i].stride;
    }
  }

  // The byte offset of the present position, which it then leaves.
  int64_t next() {
    const int64_t present = offset_;
    for (size_t i = axes_.size(); i-- > 0;) {
      offset_ += axes_[i].stride;
      if (++index_[i] < axes_[i].size) break;
      offset_ -= axes_[i].stride * std::exchange(index_[i], 0);
    }
    return present;
  }

 private:
  absl::Span<const StridedAxis> axes_;
  absl::InlinedVector<int64_t, 4> index_;
  int64_t offset_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_ODOMETER_H_
