// CRC-32C on any processor, eight bytes at a time from tables, and the list of all the kernels.

#include "os/crc32c_kernels.h"

#include <array>

namespace tfckpt::os {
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

}  // namespace

std::vector<CrcKernel> crc_kernels() {
  std::vector<CrcKernel> kernels = {{"portable", advance_portably}};
  add_x86_crc_kernels(kernels);
  add_arm_crc_kernels(kernels);
  return kernels;
}

}  // namespace tfckpt::os
