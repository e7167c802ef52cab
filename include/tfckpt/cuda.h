// Binds memory on a GPU. Link tfckpt::cuda.
//
//   TFCKPT_ASSIGN_OR_RETURN(auto gpu, tfckpt::CudaStream::open(stream));
//   variables.add("dense/kernel", gpu.tensor(device_pointer, {784, 10}));

#ifndef TFCKPT_CUDA_H_
#define TFCKPT_CUDA_H_

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/shape.h"
#include "tfckpt/source.h"
#include "tfckpt/strided.h"
#include "tfckpt/variables.h"

// The toolkit's own types, so that this header needs none of its headers.
struct CUstream_st;
struct __half;
struct __nv_bfloat16;

namespace tfckpt {

namespace internal {
class CudaContext;
}  // namespace internal

template <>
struct DTypeOf<__half> : std::integral_constant<DType, DType::kFloat16> {};
template <>
struct DTypeOf<__nv_bfloat16> : std::integral_constant<DType, DType::kBFloat16> {};

// For CudaStream::open.
struct CudaOptions {
  // The device memory that background saves may take, and then keep, for a snapshot. It
  // holds the stream up far less than one in pinned host memory, where the rest goes. If the
  // device runs out of memory first, the limit drops to what was had, for good.
  uint64_t device_snapshot_bytes = 0;
};

// What CudaStream::tensor gives, for Variables::add.
class CudaTensor {
 private:
  friend class CudaStream;
  friend struct Adapter<CudaTensor>;
  CudaTensor(std::shared_ptr<internal::CudaContext> context, Strided layout)
      : context_(std::move(context)), layout_(std::move(layout)) {}

  std::shared_ptr<internal::CudaContext> context_;
  Strided layout_;
};

// The stream that updates some tensors, with the buffers that carry them to and from the
// host. Copies share those, and what has been bound keeps them alive.
//
// A save or restore comes after the work that the stream has been given so far, and before what it
// is given once the call has returned (after save_overlapped, once before_update has). Work on
// other streams is yours to order against this one. Nothing waits for the device as a whole, though
// CUDA may when the buffers are allocated or freed. On a GPU nothing checks for a missing
// OverlappedSave::before_update().
class TFCKPT_COMPONENT_API CudaStream {
 public:
  // `stream` is a cudaStream_t of the current device, which must outlive every save and
  // restore. FailedPrecondition if the machine has no usable GPU.
  static absl::StatusOr<CudaStream> open(CUstream_st* stream, const CudaOptions& options = {});

  // Row-major elements in device or managed memory that you own. What is const can be
  // saved but not restored.
  template <typename T>
  CudaTensor tensor(T* data, const Shape& shape) const {
    static_assert(kDTypeOf<T> != DType::kInvalid, "T has no dtype: pass a Strided that names one");
    return tensor({kDTypeOf<T>, shape, {}, data, std::is_const_v<T>});
  }

  // The same for any fixed-size dtype. Strides other than row-major ones are refused.
  CudaTensor tensor(Strided layout) const { return {context_, std::move(layout)}; }

 private:
  friend class internal::CudaContext;
  explicit CudaStream(std::shared_ptr<internal::CudaContext> context)
      : context_(std::move(context)) {}

  std::shared_ptr<internal::CudaContext> context_;
};

template <>
struct TFCKPT_COMPONENT_API Adapter<CudaTensor> {
  static std::shared_ptr<Source> bind(std::string name, const CudaTensor& tensor);
};

}  // namespace tfckpt

#endif  // TFCKPT_CUDA_H_
