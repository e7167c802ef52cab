// The memory of snapshots, kept from one background save to the next.

#ifndef TFCKPT_CUDA_SNAPSHOT_POOL_H_
#define TFCKPT_CUDA_SNAPSHOT_POOL_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "cuda/runtime.h"
#include "os/mutex.h"

namespace tfckpt::internal {

// A large tensor gets a block of its own size, and small ones share a block. Saves that ask
// for the same sizes allocate nothing after the first.
class CudaSnapshotPool {
 public:
  CudaSnapshotPool(CudaRuntime& runtime, CudaRuntime::Place place, uint64_t limit)
      : runtime_(runtime), place_(place), limit_(limit) {}

  // `size` bytes, which return to the pool when they are dropped, on any thread, and must
  // not outlive it. Subtracts what it takes from `budget`. Null if that, the pool's limit or
  // the machine has no room.
  absl::StatusOr<std::shared_ptr<uint8_t>> take(size_t size, uint64_t& budget);

 private:
  absl::StatusOr<std::shared_ptr<uint8_t>> take_block(size_t size, uint64_t& budget)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(take_mutex_);

  CudaRuntime& runtime_;
  const CudaRuntime::Place place_;

  // Held throughout take(). Giving a block back needs only the other mutex.
  os::Mutex take_mutex_;
  uint64_t limit_ ABSL_GUARDED_BY(take_mutex_);
  std::weak_ptr<uint8_t> shared_block_ ABSL_GUARDED_BY(take_mutex_);
  size_t shared_used_ ABSL_GUARDED_BY(take_mutex_) = 0;

  os::Mutex blocks_mutex_;
  uint64_t bytes_in_use_ ABSL_GUARDED_BY(blocks_mutex_) = 0;
  std::multimap<size_t, CudaRuntime::Memory> idle_blocks_ ABSL_GUARDED_BY(blocks_mutex_);
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CUDA_SNAPSHOT_POOL_H_
