// Every call that tfckpt::cuda makes to the CUDA runtime, so that tests can stand in for a GPU.

#ifndef TFCKPT_CUDA_RUNTIME_H_
#define TFCKPT_CUDA_RUNTIME_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

struct CUevent_st;
struct CUstream_st;

namespace tfckpt::internal {

// Thread-safe. What is created belongs to the calling thread's current device.
class CudaRuntime {
 public:
  enum class Place { kDevice, kPinnedHost };

  // Handles that free themselves. They must not outlive the runtime.
  using Memory = std::shared_ptr<uint8_t>;
  using Stream = std::shared_ptr<CUstream_st>;
  using Event = std::shared_ptr<CUevent_st>;

  static std::shared_ptr<CudaRuntime> real();

  virtual ~CudaRuntime() = default;

  // FailedPrecondition if there is none.
  virtual absl::StatusOr<int> current_device() = 0;
  virtual absl::Status set_device(int device) = 0;

  // InvalidArgument unless the byte is in that device's memory or in managed memory.
  virtual absl::Status check_address(const void* address, int device) = 0;
  virtual absl::StatusOr<bool> is_capturing(CUstream_st* stream) = 0;

  // ResourceExhausted if there is not enough. Freeing waits for the copies that use it.
  virtual absl::StatusOr<Memory> allocate(Place place, size_t size) = 0;
  // A stream that is not ordered against the default one.
  virtual absl::StatusOr<Stream> create_stream() = 0;
  virtual absl::StatusOr<Event> create_event() = 0;

  // These three queue work on `stream` and return at once. wait() is for the event as it
  // was last recorded before the call.
  virtual absl::Status copy(CUstream_st* stream, void* to, const void* from, size_t size) = 0;
  virtual absl::Status record(CUstream_st* stream, CUevent_st* event) = 0;
  virtual absl::Status wait(CUstream_st* stream, CUevent_st* event) = 0;

  // Blocks this thread until the event has happened, and reports a fault of the device.
  virtual absl::Status synchronize(CUevent_st* event) = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CUDA_RUNTIME_H_
