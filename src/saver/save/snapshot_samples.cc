#include "saver/save/snapshot_samples.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "tensor/strided_copy.h"
#include "tensor/views.h"

namespace tfckpt::internal {
namespace {

constexpr uint64_t kSamplesPerTensor = 8;
constexpr uint64_t kSampleBytes = 32;

// The first and the last bytes, and some evenly between. Every element size divides kSampleBytes.
std::string take_samples(const TensorView& view) {
  const uint64_t element = dtype_size(view.dtype);
  const uint64_t length = std::min(kSampleBytes, byte_size(view));
  const uint64_t last = (byte_size(view) - length) / element;
  std::string bytes(kSamplesPerTensor * length, '\0');
  for (uint64_t i = 0; i < kSamplesPerTensor; ++i) {
    const uint64_t gaps = kSamplesPerTensor - 1;
    const uint64_t offset = (i == gaps ? last : last / gaps * i) * element;
    auto* const out = reinterpret_cast<uint8_t*>(bytes.data()) + i * length;
    if (view.copier) {
      view.copier->read(offset, {out, length}).IgnoreError();
    } else {
      std::memcpy(out, static_cast<const uint8_t*>(view.data) + offset, length);
    }
  }
  return bytes;
}

}  // namespace

void SnapshotSamples::add(const TensorView& view) {
  if (view.data == nullptr && StridedCopier::of(view) == nullptr) return;
  tensors_.push_back({view, take_samples(view)});
}

absl::Status SnapshotSamples::check() const {
  for (const Sampled& tensor : tensors_) {
    if (take_samples(tensor.view) != tensor.bytes) {
      return absl::FailedPreconditionError(
          cat("variable ", quote(tensor.view.name),
              " changed while it was being copied. Call OverlappedSave::before_update() before "
              "changing it, or mark it with Variables::mark_capture_at_once"));
    }
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
