#include "saver/snapshot_samples.h"

#include "base/text.h"
#include "tensor/views.h"

namespace tfckpt::internal {
namespace {

constexpr uint64_t kSamplesPerTensor = 8;
constexpr uint64_t kSampleBytes = 32;

// The first and the last bytes, and some evenly between.
std::string take_samples(const uint8_t* data, uint64_t size) {
  const auto* text = reinterpret_cast<const char*>(data);
  if (size <= kSamplesPerTensor * kSampleBytes) return {text, size};
  const uint64_t last = size - kSampleBytes;
  std::string bytes(text + last, kSampleBytes);
  for (uint64_t i = 0; i + 1 < kSamplesPerTensor; ++i) {
    bytes.append(text + last / (kSamplesPerTensor - 1) * i, kSampleBytes);
  }
  return bytes;
}

}  // namespace

void SnapshotSamples::add(const TensorView& view) {
  if (view.data == nullptr) return;
  const auto* data = static_cast<const uint8_t*>(view.data);
  tensors_.push_back(
      {view.name, data, byte_size(view), view.keep_alive, take_samples(data, byte_size(view))});
}

absl::Status SnapshotSamples::check() const {
  for (const Sampled& tensor : tensors_) {
    if (take_samples(tensor.data, tensor.size) != tensor.bytes) {
      return absl::FailedPreconditionError(
          cat("variable ", quote(tensor.name),
              " changed while it was being copied. Call OverlappedSave::before_update() before "
              "changing it, or mark it with Variables::mark_capture_at_once"));
    }
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
