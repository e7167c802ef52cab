#include "base/crc32c.h"

#include <array>
#include <atomic>
#include <vector>

#include "os/crc32c_kernels.h"

namespace tfckpt::internal {
namespace {

// Entry k appends 2^k zero bytes.
constexpr std::array<uint32_t, 64> make_zero_runs() {
  std::array<uint32_t, 64> runs{os::crc_power(8)};
  for (size_t k = 1; k < runs.size(); ++k) runs[k] = os::crc_multiply(runs[k - 1], runs[k - 1]);
  return runs;
}

// A wrong checksum would be written into checkpoints that no other machine could then
// read, so a kernel is not trusted on the word of a processor, or of its emulator.
os::CrcKernel fastest_correct_kernel() {
  std::array<uint8_t, 1531> sample{};
  for (size_t i = 0; i < sample.size(); ++i) sample[i] = static_cast<uint8_t>(i * i / 7 + i);
  std::vector<os::CrcKernel> kernels = os::crc_kernels();
  const uint32_t expected = kernels.front().advance(kCrcMaskDelta, sample.data(), sample.size());
  while (kernels.back().advance(kCrcMaskDelta, sample.data(), sample.size()) != expected) {
    kernels.pop_back();
  }
  return kernels.back();
}

}  // namespace

uint32_t crc32c_extend(uint32_t crc, const void* data, size_t size) {
  // No lock guards the choice, since a fork might leave it locked. Threads that race choose alike.
  static std::atomic<decltype(fastest_correct_kernel().advance)> chosen{nullptr};
  if (chosen.load(std::memory_order_relaxed) == nullptr) chosen = fastest_correct_kernel().advance;
  const auto advance = chosen.load(std::memory_order_relaxed);
  return ~advance(~crc, static_cast<const uint8_t*>(data), size);
}

CrcShift::CrcShift(uint64_t size) : factor_(os::crc_power(0)) {
  static constexpr std::array<uint32_t, 64> kZeroRuns = make_zero_runs();
  for (size_t k = 0; size != 0; ++k, size >>= 1) {
    if ((size & 1) != 0) factor_ = os::crc_multiply(factor_, kZeroRuns[k]);
  }
}

uint32_t CrcShift::operator()(uint32_t crc) const { return os::crc_multiply(crc, factor_); }

}  // namespace tfckpt::internal
