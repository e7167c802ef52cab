#include "tfckpt/tensor.h"

#include <limits>
#include <new>
#include <utility>

#include "base/buffer.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::cat;
using internal::describe_type;

// The bytes that the elements take in memory.
absl::StatusOr<size_t> memory_needed(DType dtype, const Shape& shape) {
  const size_t element = holds_strings(dtype) ? sizeof(std::string) : dtype_size(dtype);
  if (element == 0 || !shape.valid()) {
    return absl::InvalidArgumentError(cat("a tensor cannot be ", describe_type(dtype, shape)));
  }
  const auto count = static_cast<uint64_t>(shape.num_elements());
  if (count > static_cast<uint64_t>(std::numeric_limits<ptrdiff_t>::max()) / 2 / element) {
    return absl::ResourceExhaustedError(
        cat("a tensor of ", describe_type(dtype, shape), " is too large for memory"));
  }
  return static_cast<size_t>(count) * element;
}

// Null if memory is short.
std::shared_ptr<void> allocate_elements(DType dtype, size_t bytes) {
  if (holds_strings(dtype)) {
    // In a statement of its own: g++ 12 frees the array twice if the shared_ptr then throws.
    std::unique_ptr<std::string[]> strings(new (std::nothrow)
                                               std::string[bytes / sizeof(std::string)]);
    return std::shared_ptr<std::string[]>(std::move(strings));
  }
  // Huge pages save most of the time that a large read spends in page faults.
  constexpr size_t kHugeTensorBytes = size_t{4} << 20;
  if (bytes < kHugeTensorBytes) {
    static constexpr std::align_val_t kAligned{Tensor::kAlignment};
    return {::operator new(bytes, kAligned, std::nothrow),
            [](void* elements) { ::operator delete(elements, kAligned); }};
  }
  absl::StatusOr<internal::Buffer> buffer = internal::Buffer::allocate(bytes);
  if (!buffer.ok()) return nullptr;
  auto owner = std::make_shared<internal::Buffer>(*std::move(buffer));
  return {owner, owner->data()};
}

}  // namespace

absl::StatusOr<Tensor> Tensor::create(DType dtype, const Shape& shape,
                                      const std::function<absl::Status(void* elements)>& fill) try {
  TFCKPT_ASSIGN_OR_RETURN(const size_t bytes, memory_needed(dtype, shape));
  std::shared_ptr<void> elements = allocate_elements(dtype, bytes);
  if (elements == nullptr) {
    return absl::ResourceExhaustedError(
        cat("no memory for a tensor of ", describe_type(dtype, shape), " (", bytes, " bytes)"));
  }
  TFCKPT_RETURN_IF_ERROR(fill(elements.get()));
  return adopt(dtype, shape, std::move(elements));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<Tensor> Tensor::adopt(DType dtype, const Shape& shape,
                                     std::shared_ptr<const void> elements) try {
  TFCKPT_ASSIGN_OR_RETURN(const size_t bytes, memory_needed(dtype, shape));
  if (elements == nullptr && bytes > 0) {
    return absl::InvalidArgumentError(
        cat("a tensor of ", describe_type(dtype, shape), " was given a null pointer"));
  }
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.shape_ = shape;
  tensor.elements_ = std::move(elements);
  return tensor;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<Tensor> Tensor::copy_of(DType dtype, const Shape& shape, const void* elements,
                                       size_t count) try {
  if (shape.num_elements() != static_cast<int64_t>(count)) {
    return absl::InvalidArgumentError(
        cat(count, " elements do not make a tensor of ", describe_type(dtype, shape)));
  }
  return create(dtype, shape, [&](void* out) {
    internal::copy_elements(dtype, elements, out, count);
    return absl::OkStatus();
  });
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<Tensor> Tensor::from_bytes(DType dtype, const Shape& shape,
                                          absl::Span<const uint8_t> bytes) try {
  const size_t element = dtype_size(dtype);
  if (element == 0 || bytes.size() % element != 0) {
    return absl::InvalidArgumentError(
        cat(bytes.size(), " bytes do not make a tensor of ", describe_type(dtype, shape)));
  }
  return copy_of(dtype, shape, bytes.data(), bytes.size() / element);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Span<const uint8_t> Tensor::bytes() const {
  return {static_cast<const uint8_t*>(elements_.get()), count() * dtype_size(dtype_)};
}

// A tensor that was moved from has no elements, whatever is left of its shape.
size_t Tensor::count() const { return elements_ ? static_cast<size_t>(shape_.num_elements()) : 0; }

absl::Status Tensor::check_holds(DType wanted) const try {
  if (wanted == dtype_ || (wanted == DType::kString && holds_strings(dtype_))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(cat("the tensor is ", describe_type(dtype_, shape_), ", not ",
                                        dtype_name(wanted), "; see cast() and bytes()"));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
