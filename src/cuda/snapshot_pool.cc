#include "cuda/snapshot_pool.h"

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "tfckpt/log.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<std::shared_ptr<uint8_t>> CudaSnapshotPool::take(size_t size, uint64_t& budget) {
  constexpr size_t kSharedBlockBytes = size_t{2} << 20;
  constexpr size_t kAlignment = 256;
  const os::MutexLock lock(take_mutex_);
  if (size > kSharedBlockBytes / 8) return take_block(size, budget);

  std::shared_ptr<uint8_t> block = shared_block_.lock();
  if (block == nullptr || size > kSharedBlockBytes - shared_used_) {
    TFCKPT_ASSIGN_OR_RETURN(block, take_block(kSharedBlockBytes, budget));
    if (block == nullptr) return take_block(size, budget);
    shared_block_ = block;
    shared_used_ = 0;
  }
  std::shared_ptr<uint8_t> part(block, block.get() + shared_used_);
  shared_used_ += (size + kAlignment - 1) / kAlignment * kAlignment;
  return part;
}

absl::StatusOr<std::shared_ptr<uint8_t>> CudaSnapshotPool::take_block(size_t size,
                                                                      uint64_t& budget) {
  const os::MutexLock lock(blocks_mutex_);
  if (size > budget || size > limit_ - bytes_in_use_) return std::shared_ptr<uint8_t>();

  CudaRuntime::Memory memory;
  if (const auto idle = idle_blocks_.find(size); idle != idle_blocks_.end()) {
    memory = std::move(idle_blocks_.extract(idle).mapped());
  } else {
    idle_blocks_.clear();  // The sizes have changed, and keeping the old ones could pass the limit.
    absl::StatusOr<CudaRuntime::Memory> fresh = runtime_.allocate(place_, size);
    if (absl::IsResourceExhausted(fresh.status())) {
      limit_ = bytes_in_use_;  // Trying again at every save would stall each one.
      log_message(LogLevel::kWarning,
                  absl::StrCat("background saves will stall longer, with only ", bytes_in_use_,
                               " bytes of ",
                               place_ == CudaRuntime::Place::kDevice ? "device" : "pinned host",
                               " memory for their snapshots: ", fresh.status().message()));
      return std::shared_ptr<uint8_t>();
    }
    TFCKPT_ASSIGN_OR_RETURN(memory, std::move(fresh));
  }

  budget -= size;
  bytes_in_use_ += size;
  uint8_t* const data = memory.get();
  return std::shared_ptr<uint8_t>(data, [this, size, memory = std::move(memory)](uint8_t*) mutable {
    const os::MutexLock returning(blocks_mutex_);
    bytes_in_use_ -= size;
    idle_blocks_.emplace(size, std::move(memory));
  });
}

}  // namespace tfckpt::internal
