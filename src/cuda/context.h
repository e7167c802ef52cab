// What the tensors of one CudaStream share, and how their copies are ordered.
//
// One event, `ready`, marks the place in the trainer's stream after which the tensors may be
// copied. It is recorded when a tensor is listed and again after each snapshot, which is queued
// on that stream. Every other copy runs on a lane, which is a stream with buffers of its own
// (lane.h), and waits for the event. If the event has moved on, the copy only waits longer.

#ifndef TFCKPT_CUDA_CONTEXT_H_
#define TFCKPT_CUDA_CONTEXT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cuda/lane.h"
#include "cuda/runtime.h"
#include "cuda/snapshot_pool.h"
#include "os/mutex.h"
#include "tfckpt/cuda.h"
#include "tfckpt/internal/owning_process.h"

namespace tfckpt::internal {

// Thread-safe. Only prepare() and snapshot() touch the trainer's stream.
class CudaContext {
 public:
  struct Snapshot {
    // Null if there was no room. It must not outlive the context.
    std::shared_ptr<uint8_t> memory;
    bool on_device = false;
  };

  static absl::StatusOr<CudaStream> open(std::shared_ptr<CudaRuntime> runtime, CUstream_st* stream,
                                         const CudaOptions& options);

  CudaContext(std::shared_ptr<CudaRuntime> runtime, int device, CUstream_st* stream,
              CudaRuntime::Event ready, const CudaOptions& options);

  // A forked child cannot call CUDA. There every method fails, and the context is not destroyed.
  bool inherited() const { return owner_.inherited(); }

  // Checks a tensor's memory, and records the `ready` event at the end of the trainer's stream.
  absl::Status prepare(const uint8_t* data, size_t size);

  absl::StatusOr<Snapshot> snapshot(const uint8_t* data, size_t size, uint64_t& host_budget);

  // Blocks until the trainer's stream has reached the `ready` event.
  absl::Status wait_until_ready();

  absl::Status read(const uint8_t* data, absl::Span<uint8_t> out);

  // If `deferred`, the bytes may still be on their way until drain().
  absl::Status write(uint8_t* data, absl::Span<const uint8_t> in, bool deferred);
  absl::Status drain();

 private:
  struct SharedLane {
    os::Mutex mutex;
    // Null before its first use and after an error.
    std::unique_ptr<CudaLane> lane ABSL_GUARDED_BY(mutex);
  };

  // Runs `body` with this context's GPU as the thread's current device.
  absl::Status on_device(absl::FunctionRef<absl::Status()> body);
  // Finds a lane that no thread is using, or adds one. The caller must unlock its mutex.
  SharedLane& lock_idle_lane() ABSL_NO_THREAD_SAFETY_ANALYSIS;
  // Runs `body` on the GPU with a lane to itself.
  absl::Status on_lane(absl::FunctionRef<absl::Status(CudaLane&)> body);

  const std::shared_ptr<CudaRuntime> runtime_;
  OwningProcess owner_;
  const int device_;
  CUstream_st* const stream_;
  const CudaRuntime::Event ready_;
  std::atomic<std::thread::id> trainer_thread_;
  CudaSnapshotPool device_pool_;
  CudaSnapshotPool host_pool_;

  // As many lanes as threads have copied at once.
  os::Mutex lanes_mutex_;
  std::deque<SharedLane> lanes_ ABSL_GUARDED_BY(lanes_mutex_);
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CUDA_CONTEXT_H_
