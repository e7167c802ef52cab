#include "cuda/lane.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<std::unique_ptr<CudaLane>> CudaLane::create(CudaRuntime& runtime) {
  std::unique_ptr<CudaLane> lane(new CudaLane(runtime));
  TFCKPT_ASSIGN_OR_RETURN(lane->stream_, runtime.create_stream());
  for (Slot& slot : lane->slots_) {
    TFCKPT_ASSIGN_OR_RETURN(slot.buffer,
                            runtime.allocate(CudaRuntime::Place::kPinnedHost, kBufferBytes));
    TFCKPT_ASSIGN_OR_RETURN(slot.copied, runtime.create_event());
  }
  return lane;
}

absl::Status CudaLane::read(CUevent_st* ready, const uint8_t* device, absl::Span<uint8_t> out) {
  TFCKPT_RETURN_IF_ERROR(runtime_.wait(stream_.get(), ready));
  const size_t pieces = (out.size() + kBufferBytes - 1) / kBufferBytes;
  const auto piece = [&](size_t index) { return out.subspan(index * kBufferBytes, kBufferBytes); };
  // Piece i is on its way while piece i - 1 is taken out.
  for (size_t i = 0; i <= pieces; ++i) {
    if (i < pieces) {
      Slot& slot = slots_[i % 2];
      TFCKPT_RETURN_IF_ERROR(
          start(slot, slot.buffer.get(), device + i * kBufferBytes, piece(i).size()));
    }
    if (i > 0) {
      Slot& slot = slots_[(i - 1) % 2];
      TFCKPT_RETURN_IF_ERROR(finish(slot));
      std::memcpy(piece(i - 1).data(), slot.buffer.get(), piece(i - 1).size());
    }
  }
  return absl::OkStatus();
}

absl::Status CudaLane::write(CUevent_st* ready, uint8_t* device, absl::Span<const uint8_t> in) {
  TFCKPT_RETURN_IF_ERROR(runtime_.wait(stream_.get(), ready));
  for (size_t done = 0; done < in.size(); done += kBufferBytes) {
    const size_t size = std::min(kBufferBytes, in.size() - done);
    Slot& slot = slots_[writes_++ % 2];
    TFCKPT_RETURN_IF_ERROR(finish(slot));
    std::memcpy(slot.buffer.get(), in.data() + done, size);
    TFCKPT_RETURN_IF_ERROR(start(slot, device + done, slot.buffer.get(), size));
  }
  return absl::OkStatus();
}

absl::Status CudaLane::drain() {
  for (Slot& slot : slots_) TFCKPT_RETURN_IF_ERROR(finish(slot));
  return absl::OkStatus();
}

absl::Status CudaLane::start(Slot& slot, void* to, const void* from, size_t size) {
  TFCKPT_RETURN_IF_ERROR(runtime_.copy(stream_.get(), to, from, size));
  slot.busy = true;
  return runtime_.record(stream_.get(), slot.copied.get());
}

absl::Status CudaLane::finish(Slot& slot) {
  if (!std::exchange(slot.busy, false)) return absl::OkStatus();
  return runtime_.synchronize(slot.copied.get());
}

}  // namespace tfckpt::internal
