// A lane: what one thread needs to copy between the device and ordinary host memory.

#ifndef TFCKPT_CUDA_LANE_H_
#define TFCKPT_CUDA_LANE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cuda/runtime.h"

namespace tfckpt::internal {

// A stream of its own and two pinned buffers: the host works on one while the device works
// on the other. One thread at a time. Destroy it after an error, since a copy may still be
// using a buffer.
class CudaLane {
 public:
  static constexpr size_t kBufferBytes = size_t{2} << 20;

  static absl::StatusOr<std::unique_ptr<CudaLane>> create(CudaRuntime& runtime);

  // Each copy starts after the event `ready`. read() returns with the bytes; write() may
  // return before they have arrived.
  absl::Status read(CUevent_st* ready, const uint8_t* device, absl::Span<uint8_t> out);
  absl::Status write(CUevent_st* ready, uint8_t* device, absl::Span<const uint8_t> in);

  // Waits until all that was written has arrived.
  absl::Status drain();

 private:
  struct Slot {
    CudaRuntime::Memory buffer;
    CudaRuntime::Event copied;
    bool busy = false;
  };

  explicit CudaLane(CudaRuntime& runtime) : runtime_(runtime) {}
  absl::Status start(Slot& slot, void* to, const void* from, size_t size);
  absl::Status finish(Slot& slot);

  CudaRuntime& runtime_;
  CudaRuntime::Stream stream_;
  std::array<Slot, 2> slots_;
  size_t writes_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CUDA_LANE_H_
