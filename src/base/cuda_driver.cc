#include "tfckpt/internal/cuda_driver.h"

#include <map>

#include "os/mutex.h"
#include "os/per_process.h"
#include "os/process.h"

namespace tfckpt::internal {
namespace {

// From <cuda.h>, where handles are pointers, and devices and enums are ints.
constexpr unsigned kCudaStreamNonBlocking = 1;
constexpr int kCudaCaptureModeRelaxed = 2;

// Whether the driver has this function, and it succeeded.
template <typename... Arguments>
bool call_cuda_driver(const char* name, Arguments... arguments) {
  void* const function = os::find_loaded_function(os::kCudaDriverLibrary, name);
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

// The stream belongs to the device's primary context, which is the one that libtorch uses.
void* create_cuda_stream(int ordinal) {
  int device = 0;
  void* context = nullptr;
  if (!call_cuda_driver("cuDeviceGet", &device, ordinal) ||
      !call_cuda_driver("cuDevicePrimaryCtxRetain", &context, device) ||
      !call_cuda_driver("cuCtxPushCurrent_v2", context)) {
    return nullptr;
  }
  void* stream = nullptr;
  const bool created = call_cuda_driver("cuStreamCreate", &stream, kCudaStreamNonBlocking);
  call_cuda_driver("cuCtxPopCurrent_v2", &context);
  return created ? stream : nullptr;
}

struct PrivateCudaStreams {
  os::Mutex mutex;
  std::map<int, void*> by_device ABSL_GUARDED_BY(mutex);
};

}  // namespace

void* private_cuda_stream(int device) {
  auto& streams = os::per_process<PrivateCudaStreams>();
  const os::MutexLock lock(streams.mutex);
  void*& stream = streams.by_device[device];
  if (stream == nullptr) stream = create_cuda_stream(device);
  return stream;
}

RelaxedCudaCapture::RelaxedCudaCapture()
    : mode_(kCudaCaptureModeRelaxed),
      exchanged_(call_cuda_driver("cuThreadExchangeStreamCaptureMode", &mode_)) {}

RelaxedCudaCapture::~RelaxedCudaCapture() {
  if (exchanged_) call_cuda_driver("cuThreadExchangeStreamCaptureMode", &mode_);
}

}  // namespace tfckpt::internal
