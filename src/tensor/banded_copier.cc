#include "tensor/banded_copier.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/buffer.h"
#include "os/mutex.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kBandBytes = size_t{32} << 20;
// A transfer's threads are spread over at most three bands.
constexpr size_t kAllBandsBytes = 4 * kBandBytes;

std::atomic<size_t> bytes_in_bands{0};

class BandedCopier final : public Copier {
 public:
  BandedCopier(std::shared_ptr<Copier> base, uint64_t bytes)
      : base_(std::move(base)), bytes_(bytes), bands_((bytes + kBandBytes - 1) / kBandBytes) {}

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    return in_bands(false, offset, out.size(), [&](size_t done, size_t count, uint8_t* held) {
      if (held == nullptr) return base_->read(offset + done, out.subspan(done, count));
      std::memcpy(&out[done], held, count);
      return absl::OkStatus();
    });
  }

  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    return in_bands(true, offset, in.size(), [&](size_t done, size_t count, uint8_t* held) {
      if (held == nullptr) return base_->write(offset + done, in.subspan(done, count));
      std::memcpy(held, &in[done], count);
      return absl::OkStatus();
    });
  }

  size_t preferred_bytes() const override { return kBandBytes; }

 private:
  // Memory that counts against the allowance. Empty if there is no room.
  class Memory {
   public:
    explicit Memory(size_t bytes) : bytes_(bytes) {
      if ((bytes_in_bands += bytes_) <= kAllBandsBytes) buffer_.grow_to(bytes_).IgnoreError();
      if (data() == nullptr) bytes_in_bands -= std::exchange(bytes_, 0);
    }
    Memory(const Memory&) = delete;
    Memory& operator=(const Memory&) = delete;
    ~Memory() { bytes_in_bands -= bytes_; }

    uint8_t* data() { return buffer_.data(); }

   private:
    size_t bytes_;
    Buffer buffer_;
  };

  struct Band {
    os::Mutex mutex;
    // Null until the first bytes move, and after the last.
    std::shared_ptr<Memory> memory ABSL_GUARDED_BY(mutex);
    size_t moved ABSL_GUARDED_BY(mutex) = 0;
  };

  // Calls `copy` for the part of a range in each band, with the bytes of the range that come before
  // it, its length, and its place in the band's memory, or null if the band has none.
  absl::Status in_bands(bool writing, uint64_t offset, size_t bytes,
                        absl::FunctionRef<absl::Status(size_t, size_t, uint8_t*)> copy) {
    for (size_t done = 0, count = 0; done < bytes; done += count) {
      const size_t within = (offset + done) % kBandBytes;
      const uint64_t start = offset + done - within;
      const size_t size = std::min<uint64_t>(kBandBytes, bytes_ - start);
      count = std::min(bytes - done, size - within);
      if (count == size) {
        TFCKPT_RETURN_IF_ERROR(copy(done, count, nullptr));
        continue;
      }
      Band& band = bands_[start / kBandBytes];
      TFCKPT_ASSIGN_OR_RETURN(const auto memory, open(band, writing, start, size));
      uint8_t* const data = memory->data();
      TFCKPT_RETURN_IF_ERROR(copy(done, count, data ? data + within : nullptr));
      if (completes(band, count, size) && writing && data != nullptr) {
        TFCKPT_RETURN_IF_ERROR(base_->write(start, {data, size}));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<Memory>> open(Band& band, bool writing, uint64_t start,
                                               size_t size) {
    const os::MutexLock lock(band.mutex);
    if (band.memory) return band.memory;
    auto memory = std::make_shared<Memory>(size);
    if (!writing && memory->data() != nullptr) {
      TFCKPT_RETURN_IF_ERROR(base_->read(start, {memory->data(), size}));
    }
    return band.memory = std::move(memory);
  }

  static bool completes(Band& band, size_t count, size_t size) {
    const os::MutexLock lock(band.mutex);
    band.moved += count;
    if (band.moved < size) return false;
    band.moved = 0;
    band.memory = nullptr;
    return true;
  }

  const std::shared_ptr<Copier> base_;
  const uint64_t bytes_;
  std::vector<Band> bands_;
};

}  // namespace

std::shared_ptr<Copier> banded_copier(std::shared_ptr<Copier> base, uint64_t bytes) {
  return std::make_shared<BandedCopier>(std::move(base), bytes);
}

}  // namespace tfckpt::internal
