#include "tensor/views.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>
#include <utility>

#include "absl/numeric/int128.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

// What is wrong with the view, or "".
std::string view_fault(const TensorView& view) {
  if (view.name.empty()) return "has an empty name";
  if (view.name.size() > kMaxNameBytes) {
    return cat("has a name of ", view.name.size(), " bytes; the limit is 64 KiB");
  }
  const bool strings = holds_strings(view.dtype);
  if (!strings && dtype_size(view.dtype) == 0) {
    return cat("has the dtype ", dtype_name(view.dtype), ", which cannot be stored");
  }
  if (view.shape.rank() > Shape::kMaxRank) {
    return cat("has rank ", view.shape.rank(), "; the limit is ", Shape::kMaxRank);
  }
  if (!checked_byte_size(strings ? DType::kUInt8 : view.dtype, view.shape)) {
    return cat("has the shape ", view.shape.to_string(), ", which is negative or too large");
  }
  if (view.box && !view.box->fits(view.shape)) {
    return cat("holds the box ", view.box->to_string(), ", which does not fit its shape ",
               view.shape.to_string());
  }
  if (view.copier && (strings || view.data != nullptr)) {
    return strings ? "holds strings, which cannot have a copier" : "has both memory and a copier";
  }
  if (view.data == nullptr && !view.copier && element_count(view) > 0) {
    return cat("is ", describe_type(view.dtype, view.shape), " but its pointer is null");
  }
  return "";
}

// The elements of a tensor of any dtype.
const void* elements_of(const Tensor& tensor) {
  if (holds_strings(tensor.dtype())) return tensor.values<std::string>()->data();
  return tensor.bytes().data();
}

}  // namespace

std::optional<uint64_t> checked_byte_size(DType dtype, const Shape& shape) {
  const int64_t count = shape.num_elements();
  const absl::int128 bytes = absl::int128(count) * dtype_size(dtype);
  if (count < 0 || shape.rank() > Shape::kMaxRank || bytes > std::numeric_limits<int64_t>::max()) {
    return std::nullopt;
  }
  return static_cast<uint64_t>(bytes);
}

absl::Status check_view(const TensorView& view) {
  const std::string fault = view_fault(view);
  if (fault.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(cat("variable ", quote(view.name), " ", fault));
}

void copy_elements(DType dtype, const void* from, void* to, size_t count) {
  if (holds_strings(dtype)) {
    std::copy_n(static_cast<const std::string*>(from), count, static_cast<std::string*>(to));
  } else if (count > 0) {
    std::memcpy(to, from, count * dtype_size(dtype));
  }
}

TensorView view_of(std::string name, const Tensor& tensor) {
  TensorView view;
  view.name = std::move(name);
  view.dtype = tensor.dtype();
  view.shape = tensor.shape();
  view.data = const_cast<void*>(elements_of(tensor));
  view.keep_alive = std::make_shared<Tensor>(tensor);
  view.read_only = true;
  return view;
}

absl::Status copy_to_view(const Tensor& tensor, const TensorView& view) {
  if (tensor.dtype() != view.dtype || tensor.shape() != view.held_shape()) {
    return absl::InvalidArgumentError(
        cat("variable ", quote(view.name), " is ", describe_type(view.dtype, view.held_shape()),
            " but was given ", describe_type(tensor.dtype(), tensor.shape())));
  }
  if (view.copier && byte_size(view) > 0) return view.copier->write(0, tensor.bytes());
  copy_elements(view.dtype, elements_of(tensor), view.data, element_count(view));
  return absl::OkStatus();
}

absl::Status store_in_view(const TensorView& view, uint64_t offset,
                           absl::Span<const uint8_t> bytes) {
  if (view.copier) {
    const absl::Status status = view.copier->write(offset, bytes);
    return status.ok() ? status : annotate(status, cat("cannot store ", quote(view.name)));
  }
  std::memcpy(static_cast<uint8_t*>(view.data) + offset, bytes.data(), bytes.size());
  return absl::OkStatus();
}

absl::Status load_from_view(const TensorView& view, uint64_t offset, absl::Span<uint8_t> out) {
  if (view.copier) {
    const absl::Status status = view.copier->read(offset, out);
    return status.ok() ? status : annotate(status, cat("cannot copy ", quote(view.name)));
  }
  std::memcpy(out.data(), static_cast<const uint8_t*>(view.data) + offset, out.size());
  return absl::OkStatus();
}

std::string describe_type(DType dtype, const Shape& shape) {
  return cat(dtype_name(dtype), " ", shape.to_string());
}

}  // namespace internal

absl::StatusOr<Tensor> copy_from_view(const TensorView& view) try {
  TFCKPT_RETURN_IF_ERROR(internal::check_view(view));
  const uint64_t size = internal::byte_size(view);
  return Tensor::create(view.dtype, view.held_shape(), [&](void* out) {
    if (view.copier && size > 0) {
      return view.copier->read(0, {static_cast<uint8_t*>(out), size});
    }
    internal::copy_elements(view.dtype, view.data, out, internal::element_count(view));
    return absl::OkStatus();
  });
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
