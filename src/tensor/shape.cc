#include "tfckpt/shape.h"

#include <algorithm>
#include <ostream>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tfckpt {

int64_t Shape::num_elements() const {
  int64_t product = 1;
  bool overflowed = false;
  bool has_zero = false;
  for (const int64_t size : sizes_) {
    if (size < 0) return -1;
    has_zero |= size == 0;
    const absl::int128 exact = absl::int128(product) * size;
    product = static_cast<int64_t>(exact);
    overflowed |= exact != product;
  }
  if (has_zero) return 0;
  return overflowed ? -1 : product;
}

std::string Shape::to_string() const { return absl::StrCat("[", absl::StrJoin(sizes_, ", "), "]"); }

Box Box::whole(const Shape& tensor) {
  Box box{tensor, tensor};
  for (size_t axis = 0; axis < tensor.rank(); ++axis) box.start[axis] = 0;
  return box;
}

Box Box::part(const Shape& tensor, size_t axis, int index, int count) {
  if (axis >= tensor.rank() || index < 0 || index >= count) return {{-1}, {-1}};
  const int64_t least = tensor[axis] / count;
  const int64_t larger = tensor[axis] % count;
  Box box = whole(tensor);
  box.start[axis] = least * index + std::min<int64_t>(index, larger);
  box.shape[axis] = least + (index < larger ? 1 : 0);
  return box;
}

bool Box::fits(const Shape& tensor) const {
  if (start.rank() != tensor.rank() || shape.rank() != tensor.rank()) return false;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (start[axis] < 0 || shape[axis] < 0 || start[axis] > tensor[axis] ||
        shape[axis] > tensor[axis] - start[axis]) {
      return false;
    }
  }
  return true;
}

std::string Box::to_string() const {
  if (start.rank() != shape.rank()) {
    return absl::StrCat(shape.to_string(), " at ", start.to_string());
  }
  std::string text = "[";
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    // Unsigned, because a box that does not fit may overflow.
    const auto end = static_cast<uint64_t>(start[axis]) + static_cast<uint64_t>(shape[axis]);
    absl::StrAppend(&text, axis == 0 ? "" : ", ", start[axis], ":", static_cast<int64_t>(end));
  }
  return text + "]";
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << shape.to_string(); }
std::ostream& operator<<(std::ostream& out, const Box& box) { return out << box.to_string(); }

}  // namespace tfckpt
