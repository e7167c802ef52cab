#include "checkpoint/scatter.h"

#include "tensor/boxes.h"
#include "tensor/views.h"

namespace tfckpt::internal {

std::optional<uint64_t> position_as_one_run(const Box& part, const Box& whole) {
  uint64_t position = 0;
  bool spread = false;
  for (size_t axis = 0; axis < part.shape.rank(); ++axis) {
    const int64_t start = part.start[axis] - whole.start[axis];
    if (start < 0 || start + part.shape[axis] > whole.shape[axis]) return std::nullopt;
    if (spread && part.shape[axis] != whole.shape[axis]) return std::nullopt;
    spread = spread || part.shape[axis] > 1;
    position = position * static_cast<uint64_t>(whole.shape[axis]) + static_cast<uint64_t>(start);
  }
  return position;
}

absl::Status scatter(const Box& stored, uint64_t offset, absl::Span<const uint8_t> bytes,
                     const TensorView& view) {
  const size_t element = dtype_size(view.dtype);
  const auto keep = [&](uint64_t from, uint64_t to, uint64_t count) {
    return store_in_view(view, to * element,
                         bytes.subspan(from * element - offset, count * element));
  };
  return for_each_run(stored, held_box(view), keep, offset / element,
                      (offset + bytes.size()) / element);
}

}  // namespace tfckpt::internal
