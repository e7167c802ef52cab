#include "base/crc32c.h"

#include <array>

#include "base/crc32c_kernels.h"

namespace tfckpt::internal {
namespace {

// Entry [k][b] is the state after the byte b and then k zero bytes.
using SliceTables = std::array<std::array<uint32_t, 256>, 8>;

constexpr SliceTables make_slice_tables() {
  SliceTables tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t state = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) state = crc_times_x(state);
      table[byte] = state;
    }
  }
  return tables;
}

uint32_t advance_portably(uint32_t state, const uint8_t* data, size_t size) {
  static constexpr SliceTables kTables = make_slice_tables();
  for (; size >= 8; data += 8, size -= 8) {
    state = kTables[7][(state ^ data[0]) & 0xFF] ^ kTables[6][((state >> 8) ^ data[1]) & 0xFF] ^
            kTables[5][((state >> 16) ^ data[2]) & 0xFF] ^ kTables[4][(state >> 24) ^ data[3]] ^
            kTables[3][data[4]] ^ kTables[2][data[5]] ^ kTables[1][data[6]] ^ kTables[0][data[7]];
  }
  for (; size > 0; ++data, --size) state = kTables[0][(state ^ *data) & 0xFF] ^ (state >> 8);
  return state;
}

// Entry k appends 2^k zero bytes.
constexpr std::array<uint32_t, 64> make_zero_runs() {
  std::array<uint32_t, 64> runs{crc_power(8)};
  for (size_t k = 1; k < runs.size(); ++k) runs[k] = crc_multiply(runs[k - 1], runs[k - 1]);
  return runs;
}

// A wrong checksum would be written into checkpoints that no other machine could then
// read, so a kernel is not trusted on the word of a processor, or of its emulator.
CrcKernel fastest_sound_kernel() {
  std::array<uint8_t, 1531> sample{};
  for (size_t i = 0; i < sample.size(); ++i) sample[i] = static_cast<uint8_t>(i * i / 7 + i);
  const uint32_t expected = advance_portably(kCrcMaskDelta, sample.data(), sample.size());
  std::vector<CrcKernel> kernels = crc_kernels();
  while (kernels.back().advance(kCrcMaskDelta, sample.data(), sample.size()) != expected) {
    kernels.pop_back();
  }
  return kernels.back();
}

}  // namespace

std::vector<CrcKernel> crc_kernels() {
  std::vector<CrcKernel> kernels = {{"portable", advance_portably}};
  add_x86_crc_kernels(kernels);
  add_arm_crc_kernels(kernels);
  return kernels;
}

uint32_t crc32c_extend(uint32_t crc, const void* data, size_t size) {
  static const auto advance = fastest_sound_kernel().advance;
  return ~advance(~crc, static_cast<const uint8_t*>(data), size);
}

CrcShift::CrcShift(uint64_t size) : factor_(crc_power(0)) {
  static constexpr std::array<uint32_t, 64> kZeroRuns = make_zero_runs();
  for (size_t k = 0; size != 0; ++k, size >>= 1) {
    if ((size & 1) != 0) factor_ = crc_multiply(factor_, kZeroRuns[k]);
  }
}

uint32_t CrcShift::operator()(uint32_t crc) const { return crc_multiply(crc, factor_); }

}  // namespace tfckpt::internal
