// A tensor that owns its elements.

#ifndef TFCKPT_TENSOR_H_
#define TFCKPT_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/shape.h"

namespace tfckpt {

// Row-major elements that never change. Copies share them, so a copy is cheap
// and any number of threads may read. The factories return InvalidArgument for
// a bad dtype, shape or size, and ResourceExhausted when memory is short.
class TFCKPT_API Tensor {
 public:
  // Numbers that a tensor allocates start at a multiple of this, as DLPack asks.
  // Those that it adopts or maps stay where they are.
  static constexpr size_t kAlignment = 256;

  // A float32 tensor of shape [0].
  Tensor() = default;

  // Copies `values`, which must have as many elements as `shape`.
  template <typename T>
  static absl::StatusOr<Tensor> from_values(absl::Span<const T> values, const Shape& shape) {
    static_assert(kDTypeOf<T> != DType::kInvalid, "T has no dtype; see DTypeOf");
    return copy_of(kDTypeOf<T>, shape, values.data(), values.size());
  }
  template <typename T>
  static absl::StatusOr<Tensor> from_values(const std::vector<T>& values, const Shape& shape) {
    return from_values(absl::MakeConstSpan(values), shape);
  }
  template <typename T>
  static absl::StatusOr<Tensor> from_values(std::initializer_list<T> values, const Shape& shape) {
    return from_values(absl::MakeConstSpan(values.begin(), values.size()), shape);
  }

  // Copies the little-endian elements of a fixed-size dtype.
  static absl::StatusOr<Tensor> from_bytes(DType dtype, const Shape& shape,
                                           absl::Span<const uint8_t> bytes);

  // Allocates the elements and has `fill` set every one. It gets raw memory,
  // or an array of empty std::string if holds_strings(dtype).
  static absl::StatusOr<Tensor> create(DType dtype, const Shape& shape,
                                       const std::function<absl::Status(void* elements)>& fill);

  // Takes shared ownership of `elements`, laid out as for create(), without
  // copying. Nothing may change them afterwards.
  static absl::StatusOr<Tensor> adopt(DType dtype, const Shape& shape,
                                      std::shared_ptr<const void> elements);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }

  // The elements' bytes; empty for strings and variants. Valid while this
  // tensor or a copy of it lives.
  absl::Span<const uint8_t> bytes() const;

  // The elements, valid as long as bytes(). T is std::string for strings and
  // variants. InvalidArgument if T is not the tensor's dtype; see cast().
  template <typename T>
  absl::StatusOr<absl::Span<const T>> values() const {
    static_assert(kDTypeOf<T> != DType::kInvalid, "T has no dtype; see DTypeOf");
    if (absl::Status status = check_holds(kDTypeOf<T>); !status.ok()) return status;
    return absl::Span<const T>(static_cast<const T*>(elements_.get()), count());
  }

  // A copy of values<T>(), which is safe to take from a temporary.
  template <typename T>
  absl::StatusOr<std::vector<T>> to_vector() const {
    const absl::StatusOr<absl::Span<const T>> span = values<T>();
    if (!span.ok()) return span.status();
    return std::vector<T>(span->begin(), span->end());
  }

 private:
  static absl::StatusOr<Tensor> copy_of(DType dtype, const Shape& shape, const void* elements,
                                        size_t count);
  absl::Status check_holds(DType wanted) const;
  size_t count() const;

  DType dtype_ = DType::kFloat32;
  Shape shape_ = {0};
  std::shared_ptr<const void> elements_;
};

}  // namespace tfckpt

#endif  // TFCKPT_TENSOR_H_
