#include "cuda/runtime.h"

#include <cuda_runtime_api.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status cuda_status(const char* call, cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Or the trainer's next check would take it for its own.
  return {error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat(call, " failed with ", cudaGetErrorName(error), ": ",
                       cudaGetErrorString(error))};
}

// Keeps a call of a background save from spoiling a graph that the trainer is capturing.
class RelaxedCapture {
 public:
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// Freeing fails after a fault of the device or at exit, when there is nothing left to do.
template <typename T, typename Handle>
std::shared_ptr<T> owned_handle(T* handle, cudaError_t (*destroy)(Handle)) {
  return std::shared_ptr<T>(handle, [destroy](T* done) {
    const RelaxedCapture relaxed;
    cuda_status("freeing", destroy(done)).IgnoreError();
  });
}

class RealCudaRuntime final : public CudaRuntime {
 public:
  absl::StatusOr<int> current_device() override {
    int device = 0;
    const absl::Status status = cuda_status("cudaGetDevice", cudaGetDevice(&device));
    if (status.ok()) return device;
    return absl::FailedPreconditionError(
        absl::StrCat("this machine has no usable CUDA device: ", status.message()));
  }

  absl::Status set_device(int device) override {
    return cuda_status("cudaSetDevice", cudaSetDevice(device));
  }

  absl::Status check_address(const void* address, int device) override {
    cudaPointerAttributes found{};
    TFCKPT_RETURN_IF_ERROR(
        cuda_status("cudaPointerGetAttributes", cudaPointerGetAttributes(&found, address)));
    if (found.type == cudaMemoryTypeManaged) return absl::OkStatus();
    if (found.type != cudaMemoryTypeDevice) {
      return absl::InvalidArgumentError("its memory is not, or not all, on a CUDA device");
    }
    if (found.device == device) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("its memory is on CUDA device ", found.device,
                                                   ", but its stream is on device ", device));
  }

  absl::StatusOr<bool> is_capturing(CUstream_st* stream) override {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    TFCKPT_RETURN_IF_ERROR(
        cuda_status("cudaStreamIsCapturing", cudaStreamIsCapturing(stream, &capture)));
    return capture != cudaStreamCaptureStatusNone;
  }

  absl::StatusOr<Memory> allocate(Place place, size_t size) override {
    const RelaxedCapture relaxed;
    const bool on_device = place == Place::kDevice;
    void* memory = nullptr;
    TFCKPT_RETURN_IF_ERROR(on_device
                               ? cuda_status("cudaMalloc", cudaMalloc(&memory, size))
                               : cuda_status("cudaMallocHost", cudaMallocHost(&memory, size)));
    return owned_handle(static_cast<uint8_t*>(memory), on_device ? cudaFree : cudaFreeHost);
  }

  absl::StatusOr<Stream> create_stream() override {
    const RelaxedCapture relaxed;
    cudaStream_t stream = nullptr;
    TFCKPT_RETURN_IF_ERROR(
        cuda_status("cudaStreamCreate", cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
    return owned_handle(stream, cudaStreamDestroy);
  }

  // A thread that waits for one sleeps, and leaves its core to the trainer.
  absl::StatusOr<Event> create_event() override {
    const RelaxedCapture relaxed;
    cudaEvent_t event = nullptr;
    TFCKPT_RETURN_IF_ERROR(cuda_status(
        "cudaEventCreate",
        cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync)));
    return owned_handle(event, cudaEventDestroy);
  }

  absl::Status copy(CUstream_st* stream, void* to, const void* from, size_t size) override {
    const RelaxedCapture relaxed;
    return cuda_status("cudaMemcpyAsync",
                       cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream));
  }

  absl::Status record(CUstream_st* stream, CUevent_st* event) override {
    const RelaxedCapture relaxed;
    return cuda_status("cudaEventRecord", cudaEventRecord(event, stream));
  }

  absl::Status wait(CUstream_st* stream, CUevent_st* event) override {
    const RelaxedCapture relaxed;
    return cuda_status("cudaStreamWaitEvent", cudaStreamWaitEvent(stream, event, 0));
  }

  absl::Status synchronize(CUevent_st* event) override {
    const RelaxedCapture relaxed;
    return cuda_status("cudaEventSynchronize", cudaEventSynchronize(event));
  }
};

}  // namespace

std::shared_ptr<CudaRuntime> CudaRuntime::real() { return std::make_shared<RealCudaRuntime>(); }

}  // namespace tfckpt::internal
