// Binds DLPack tensors, and hands tensors out as DLPack's. Needs DLPack 0.6 or later.
//
//   variables.add("dense/kernel", managed->dl_tensor);
//
// The description, with its shape and strides, is copied when it is added. The memory
// that it points to must outlive every save and restore.

#ifndef TFCKPT_DLPACK_H_
#define TFCKPT_DLPACK_H_

// Frameworks ship copies of this header under other paths.
#ifndef DLPACK_DLPACK_H_
#include <dlpack/dlpack.h>
#endif

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "tfckpt/dtype.h"
#include "tfckpt/source.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/strided.h"
#include "tfckpt/tensor.h"
#include "tfckpt/variables.h"

namespace tfckpt {
namespace internal {

struct DlpackType {
  DType dtype;
  uint8_t code;
  uint8_t bits;
};

// The codes without names here are those of DLPack 0.8 (bool) and 1.1 (float8).
inline constexpr DlpackType kDlpackTypes[] = {
    {DType::kInt8, kDLInt, 8},
    {DType::kInt16, kDLInt, 16},
    {DType::kInt32, kDLInt, 32},
    {DType::kInt64, kDLInt, 64},
    {DType::kUInt8, kDLUInt, 8},
    {DType::kUInt16, kDLUInt, 16},
    {DType::kUInt32, kDLUInt, 32},
    {DType::kUInt64, kDLUInt, 64},
    {DType::kFloat16, kDLFloat, 16},
    {DType::kFloat32, kDLFloat, 32},
    {DType::kFloat64, kDLFloat, 64},
    {DType::kBFloat16, kDLBfloat, 16},
    {DType::kComplex64, kDLComplex, 64},
    {DType::kComplex128, kDLComplex, 128},
    {DType::kBool, 6, 8},
    {DType::kFloat8E4M3B11FNUZ, 9, 8},
    {DType::kFloat8E4M3FN, 10, 8},
    {DType::kFloat8E4M3FNUZ, 11, 8},
    {DType::kFloat8E5M2, 12, 8},
    {DType::kFloat8E5M2FNUZ, 13, 8},
    {DType::kFloat8E8M0FNU, 14, 8},
};

inline std::string dlpack_device_name(DLDevice device) {
  constexpr std::pair<int, const char*> kNames[] = {
      {kDLCPU, "CPU"},       {kDLCUDA, "CUDA"},   {kDLCUDAManaged, "CUDA managed"},
      {kDLOpenCL, "OpenCL"}, {kDLMetal, "Metal"}, {kDLVulkan, "Vulkan"},
      {kDLROCM, "ROCm"}};
  const int type = static_cast<int>(device.device_type);
  for (const auto& [number, name] : kNames) {
    if (number == type) return absl::StrFormat("%s device %d", name, device.device_id);
  }
  return absl::StrFormat("device %d of DLPack type %d", device.device_id, type);
}

// Whatever its device.
inline absl::StatusOr<Strided> describe_dlpack(const DLTensor& in) {
  Strided tensor;
  for (const DlpackType& type : kDlpackTypes) {
    if (type.code == in.dtype.code && type.bits == in.dtype.bits) tensor.dtype = type.dtype;
  }
  if (tensor.dtype == DType::kInvalid || in.dtype.lanes != 1) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "TensorFlow has no dtype for DLPack's type code %d with %d bits in %d lanes", in.dtype.code,
        in.dtype.bits, in.dtype.lanes));
  }
  if (in.ndim < 0 || static_cast<size_t>(in.ndim) > Shape::kMaxRank ||
      (in.ndim > 0 && in.shape == nullptr)) {
    return absl::InvalidArgumentError(absl::StrFormat("the DLTensor has %d axes%s", in.ndim,
                                                      in.shape == nullptr ? " and no shape" : ""));
  }
  tensor.shape = Shape(in.shape, in.shape + in.ndim);
  if (in.strides != nullptr) tensor.strides.assign(in.strides, in.strides + in.ndim);
  if (in.data != nullptr) tensor.data = static_cast<const uint8_t*>(in.data) + in.byte_offset;
  return tensor;
}

inline absl::StatusOr<Strided> describe_host_dlpack(const DLTensor& in, bool read_only) {
  const DLDeviceType type = in.device.device_type;
  if (type != kDLCPU && type != kDLCUDAHost && type != kDLROCMHost) {
    const bool cuda = type == kDLCUDA || type == kDLCUDAManaged;
    return absl::InvalidArgumentError(
        absl::StrFormat("the DLTensor is on %s, %s", dlpack_device_name(in.device),
                        cuda ? "so bind it with on_stream()" : "which is not supported"));
  }
  TFCKPT_ASSIGN_OR_RETURN(Strided tensor, describe_dlpack(in));
  tensor.read_only = read_only;
  return tensor;
}

inline std::shared_ptr<Source> dlpack_source(std::string name, absl::StatusOr<Strided> tensor) {
  return strided_source(std::move(name), [tensor = std::move(tensor)] { return tensor; });
}

#ifdef DLPACK_MAJOR_VERSION
inline absl::Status check_dlpack_version(const DLManagedTensorVersioned& x) {
  if (x.version.major == DLPACK_MAJOR_VERSION) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("the tensor is of DLPack %d, but this program was built for %d",
                      x.version.major, DLPACK_MAJOR_VERSION));
}
#endif

template <typename Stream>
struct DlpackOnStream {
  absl::StatusOr<Strided> tensor;
  Stream stream;
};

// Calls a managed tensor's own deleter.
struct DlpackDeleter {
  template <typename Managed>
  void operator()(Managed* managed) const {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};

}  // namespace internal

template <>
struct Adapter<DLTensor> {
  static std::shared_ptr<Source> bind(std::string name, const DLTensor& x) {
    return internal::dlpack_source(std::move(name), internal::describe_host_dlpack(x, false));
  }
};

// Does not take ownership.
template <>
struct Adapter<DLManagedTensor> {
  static std::shared_ptr<Source> bind(std::string name, const DLManagedTensor& x) {
    return Adapter<DLTensor>::bind(std::move(name), x.dl_tensor);
  }
};

#ifdef DLPACK_MAJOR_VERSION
// Does not take ownership. One that is flagged read-only can be saved but not restored.
template <>
struct Adapter<DLManagedTensorVersioned> {
  static std::shared_ptr<Source> bind(std::string name, const DLManagedTensorVersioned& x) {
    if (absl::Status status = internal::check_dlpack_version(x); !status.ok()) {
      return internal::dlpack_source(std::move(name), status);
    }
    const bool read_only = (x.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
    return internal::dlpack_source(std::move(name),
                                   internal::describe_host_dlpack(x.dl_tensor, read_only));
  }
};
#endif

// A row-major tensor on a GPU, with the CudaStream (see cuda.h) that works on it:
//
//   variables.add("dense/kernel", tfckpt::on_stream(managed->dl_tensor, gpu));
template <typename Stream>
internal::DlpackOnStream<Stream> on_stream(const DLTensor& tensor, const Stream& stream) {
  if (tensor.device.device_type == kDLCUDA || tensor.device.device_type == kDLCUDAManaged) {
    return {internal::describe_dlpack(tensor), stream};
  }
  return {absl::InvalidArgumentError("the DLTensor has a CUDA stream, but is on " +
                                     internal::dlpack_device_name(tensor.device)),
          stream};
}

#ifdef DLPACK_MAJOR_VERSION
// One that is flagged read-only can be saved but not restored.
template <typename Stream>
internal::DlpackOnStream<Stream> on_stream(const DLManagedTensorVersioned& x,
                                           const Stream& stream) {
  if (absl::Status status = internal::check_dlpack_version(x); !status.ok())
    return {status, stream};
  internal::DlpackOnStream<Stream> bound = on_stream(x.dl_tensor, stream);
  if (bound.tensor.ok()) bound.tensor->read_only = (x.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  return bound;
}
#endif

template <typename Stream>
struct Adapter<internal::DlpackOnStream<Stream>> {
  static std::shared_ptr<Source> bind(std::string name, const internal::DlpackOnStream<Stream>& x) {
    if (!x.tensor.ok()) return internal::dlpack_source(std::move(name), x.tensor);
    using OnDevice = decltype(x.stream.tensor(*x.tensor));
    return Adapter<OnDevice>::bind(std::move(name), x.stream.tensor(*x.tensor));
  }
};

// Call release() to pass it to a consumer that takes ownership.
template <typename Managed = DLManagedTensor>
using DlpackPtr = std::unique_ptr<Managed, internal::DlpackDeleter>;

// Shares the tensor's elements until the result is deleted. The consumer must not write to
// them, which a DLManagedTensorVersioned also says in its flags. They start at a multiple of
// 256 bytes: adopted or mapped elements that do not are copied, and no others.
// InvalidArgument for a dtype that DLPack lacks: strings, quantized and sub-byte types.
template <typename Managed = DLManagedTensor>
absl::StatusOr<DlpackPtr<Managed>> to_dlpack(const Tensor& tensor) {
  struct Owner {
    Managed managed{};
    Tensor tensor;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;
  };
  auto owner = std::make_unique<Owner>();
  DLTensor& out = owner->managed.dl_tensor;
  for (const internal::DlpackType& type : internal::kDlpackTypes) {
    if (type.dtype == tensor.dtype()) out.dtype = {type.code, type.bits, 1};
  }
  if (out.dtype.lanes == 0) {
    return absl::InvalidArgumentError("DLPack has no type for " + dtype_name(tensor.dtype()));
  }

  owner->tensor = tensor;
  if (reinterpret_cast<uintptr_t>(tensor.bytes().data()) % Tensor::kAlignment != 0) {
    TFCKPT_ASSIGN_OR_RETURN(owner->tensor,
                            Tensor::from_bytes(tensor.dtype(), tensor.shape(), tensor.bytes()));
  }
  owner->shape.assign(tensor.shape().begin(), tensor.shape().end());
  owner->strides.assign(owner->shape.size(), 1);
  if (!tensor.bytes().empty()) {
    out.data = const_cast<uint8_t*>(owner->tensor.bytes().data());
    for (size_t axis = owner->shape.size(); axis-- > 1;) {
      owner->strides[axis - 1] = owner->strides[axis] * owner->shape[axis];
    }
  }
  out.device = {kDLCPU, 0};
  out.ndim = static_cast<int>(owner->shape.size());
  out.shape = owner->shape.data();
  out.strides = owner->strides.data();
#ifdef DLPACK_MAJOR_VERSION
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    owner->managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    owner->managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  }
#endif
  owner->managed.manager_ctx = owner.get();
  owner->managed.deleter = [](Managed* self) { delete static_cast<Owner*>(self->manager_ctx); };
  return DlpackPtr<Managed>(&owner.release()->managed);
}

}  // namespace tfckpt

#endif  // TFCKPT_DLPACK_H_
