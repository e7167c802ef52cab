// Tensors in host memory that need not be row-major: column-major matrices, blocks,
// padded rows, reversed axes. The Eigen, DLPack and libtorch adapters are built on
// this, and one for a type of your own needs little else.

#ifndef TFCKPT_STRIDED_H_
#define TFCKPT_STRIDED_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/shape.h"
#include "tfckpt/source.h"

namespace tfckpt {

// Element [i, j, ...] is i * strides[0] + j * strides[1] + ... elements after `data`.
struct Strided {
  DType dtype = DType::kInvalid;
  Shape shape;
  // One per axis, of either sign; or none, for row-major.
  std::vector<int64_t> strides;
  // A restore writes through this pointer, unless `read_only`.
  const void* data = nullptr;
  bool read_only = false;
};

// A view of the memory itself if that is row-major, and otherwise one whose copier
// reorders the elements in cache-sized tiles, with no second copy. Where elements
// share memory, as after a broadcast, the view is read-only.
//
// InvalidArgument for a bad dtype, shape or strides, and for strings that are not row-major.
TFCKPT_API absl::StatusOr<TensorView> strided_view(std::string name, const Strided& tensor);

// A source of one tensor, which `locate` finds afresh for every save and restore. Its
// error comes back with the variable's name.
TFCKPT_API std::shared_ptr<Source> strided_source(std::string name,
                                                  std::function<absl::StatusOr<Strided>()> locate);

}  // namespace tfckpt

#endif  // TFCKPT_STRIDED_H_
