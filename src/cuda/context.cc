#include "cuda/context.h"

#include <limits>
#include <utility>

#include "base/out_of_memory.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {

absl::StatusOr<CudaStream> CudaStream::open(CUstream_st* stream, const CudaOptions& options) try {
  return internal::CudaContext::open(internal::CudaRuntime::real(), stream, options);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

namespace internal {
namespace {

absl::Status cuda_in_child() {
  return absl::FailedPreconditionError("a forked child cannot use its parent's CudaStream");
}

}  // namespace

absl::StatusOr<CudaStream> CudaContext::open(std::shared_ptr<CudaRuntime> runtime,
                                             CUstream_st* stream, const CudaOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(const int device, runtime->current_device());
  TFCKPT_ASSIGN_OR_RETURN(CudaRuntime::Event ready, runtime->create_event());
  return CudaStream(share_until_fork(std::make_unique<CudaContext>(
      std::move(runtime), device, stream, std::move(ready), options)));
}

CudaContext::CudaContext(std::shared_ptr<CudaRuntime> runtime, int device, CUstream_st* stream,
                         CudaRuntime::Event ready, const CudaOptions& options)
    : runtime_(std::move(runtime)),
      device_(device),
      stream_(stream),
      ready_(std::move(ready)),
      trainer_thread_(std::this_thread::get_id()),
      device_pool_(*runtime_, CudaRuntime::Place::kDevice, options.device_snapshot_bytes),
      host_pool_(*runtime_, CudaRuntime::Place::kPinnedHost, std::numeric_limits<uint64_t>::max()) {
}

absl::Status CudaContext::prepare(const uint8_t* data, size_t size) {
  trainer_thread_ = std::this_thread::get_id();
  return on_device([&] {
    TFCKPT_RETURN_IF_ERROR(runtime_->check_address(data, device_));
    TFCKPT_RETURN_IF_ERROR(runtime_->check_address(data + size - 1, device_));
    TFCKPT_ASSIGN_OR_RETURN(const bool capturing, runtime_->is_capturing(stream_));
    if (capturing) return absl::FailedPreconditionError("its stream is capturing a CUDA graph");
    return runtime_->record(stream_, ready_.get());
  });
}

absl::StatusOr<CudaContext::Snapshot> CudaContext::snapshot(const uint8_t* data, size_t size,
                                                            uint64_t& host_budget) {
  Snapshot snapshot;
  TFCKPT_RETURN_IF_ERROR(on_device([&] {
    uint64_t no_budget = std::numeric_limits<uint64_t>::max();
    TFCKPT_ASSIGN_OR_RETURN(snapshot.memory, device_pool_.take(size, no_budget));
    snapshot.on_device = snapshot.memory != nullptr;
    if (!snapshot.on_device) {
      TFCKPT_ASSIGN_OR_RETURN(snapshot.memory, host_pool_.take(size, host_budget));
    }
    if (snapshot.memory == nullptr) return absl::OkStatus();
    TFCKPT_RETURN_IF_ERROR(runtime_->copy(stream_, snapshot.memory.get(), data, size));
    return runtime_->record(stream_, ready_.get());
  }));
  return snapshot;
}

absl::Status CudaContext::wait_until_ready() {
  return on_device([&] { return runtime_->synchronize(ready_.get()); });
}

absl::Status CudaContext::read(const uint8_t* data, absl::Span<uint8_t> out) {
  return on_lane([&](CudaLane& lane) { return lane.read(ready_.get(), data, out); });
}

absl::Status CudaContext::write(uint8_t* data, absl::Span<const uint8_t> in, bool deferred) {
  return on_lane([&](CudaLane& lane) {
    TFCKPT_RETURN_IF_ERROR(lane.write(ready_.get(), data, in));
    return deferred ? absl::OkStatus() : lane.drain();
  });
}

absl::Status CudaContext::drain() {
  if (inherited()) return cuda_in_child();
  return on_device([&] {
    absl::Status result;
    const os::MutexLock all(lanes_mutex_);
    for (SharedLane& shared : lanes_) {
      const os::MutexLock one(shared.mutex);
      const absl::Status status = shared.lane ? shared.lane->drain() : absl::OkStatus();
      if (!status.ok()) shared.lane.reset();
      result.Update(status);
    }
    return result;
  });
}

// Only the trainer's thread gets its device back. The library's own threads start out on
// device 0, and a return there would create a context on a GPU that may be another rank's.
absl::Status CudaContext::on_device(absl::FunctionRef<absl::Status()> body) {
  if (inherited()) return cuda_in_child();
  if (std::this_thread::get_id() != trainer_thread_.load()) {
    TFCKPT_RETURN_IF_ERROR(runtime_->set_device(device_));
    return body();
  }
  TFCKPT_ASSIGN_OR_RETURN(const int previous, runtime_->current_device());
  if (previous == device_) return body();
  TFCKPT_RETURN_IF_ERROR(runtime_->set_device(device_));
  absl::Status status = body();
  status.Update(runtime_->set_device(previous));
  return status;
}

// Clang's analysis cannot follow a lock that is chosen at run time and handed to the caller.
CudaContext::SharedLane& CudaContext::lock_idle_lane() {
  const os::MutexLock all(lanes_mutex_);
  for (size_t i = 0;; ++i) {
    SharedLane& shared = i < lanes_.size() ? lanes_[i] : lanes_.emplace_back();
    if (shared.mutex.try_lock()) return shared;
  }
}

absl::Status CudaContext::on_lane(absl::FunctionRef<absl::Status(CudaLane&)> body) {
  if (inherited()) return cuda_in_child();
  return on_device([&] {
    SharedLane& shared = lock_idle_lane();
    const os::MutexLock held(shared.mutex, std::adopt_lock);
    if (shared.lane == nullptr) {
      TFCKPT_ASSIGN_OR_RETURN(shared.lane, CudaLane::create(*runtime_));
    }
    absl::Status status = body(*shared.lane);
    if (!status.ok()) shared.lane.reset();
    return status;
  });
}

}  // namespace internal
}  // namespace tfckpt
