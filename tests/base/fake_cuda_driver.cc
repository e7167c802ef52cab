// Stands in for libcuda.so.1. Contexts and streams are numbers that tell how they were made.

#include <cstdint>
#include <utility>

namespace {

thread_local uintptr_t current_context = 0;
thread_local int capture_mode = 0;
uintptr_t streams_made = 0;

// NOLINTNEXTLINE(performance-no-int-to-ptr): nobody follows a handle.
void* as_handle(uintptr_t number) { return reinterpret_cast<void*>(number); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.
#pragma GCC visibility push(default)
extern "C" {

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return ordinal < 2 ? 0 : 101;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = as_handle(static_cast<uintptr_t>(device) + 1);
  return 0;
}

int cuCtxPushCurrent_v2(void* context) {
  return std::exchange(current_context, reinterpret_cast<uintptr_t>(context)) == 0 ? 0 : 1;
}

int cuCtxPopCurrent_v2(void** context) {
  *context = as_handle(std::exchange(current_context, 0));
  return 0;
}

int cuStreamCreate(void** stream, unsigned flags) {
  *stream = as_handle(100 * ++streams_made + 10 * current_context + flags);
  return current_context == 0 ? 201 : 0;
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

int fake_capture_mode() { return capture_mode; }
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
