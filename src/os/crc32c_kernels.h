// The kernels, or implementations for one kind of processor, that base/crc32c.h chooses from, and
// their arithmetic.
//
// A checksum's state is a polynomial over GF(2), modulo P, with x^0 in the top
// bit. Appending n zero bits multiplies it by x^n, which is what lets separate
// streams be checksummed at once and joined.

#ifndef TFCKPT_OS_CRC32C_KERNELS_H_
#define TFCKPT_OS_CRC32C_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace tfckpt::os {

struct CrcKernel {
  const char* name;
  // Advances the state, which is the complement of the checksum so far.
  uint32_t (*advance)(uint32_t state, const uint8_t* data, size_t size);
};

// The kernels that this processor runs: the portable one first, the fastest last.
std::vector<CrcKernel> crc_kernels();

// Each appends nothing on another architecture.
void add_x86_crc_kernels(std::vector<CrcKernel>& kernels);
void add_arm_crc_kernels(std::vector<CrcKernel>& kernels);

inline constexpr uint32_t kCrcPolynomial = 0x82F63B78;

constexpr uint32_t crc_times_x(uint32_t a) { return (a >> 1) ^ (kCrcPolynomial & (0U - (a & 1))); }

constexpr uint32_t crc_multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = crc_times_x(b)) product ^= b & (0U - (a >> 31));
  return product;
}

// x^n modulo P.
constexpr uint32_t crc_power(uint64_t n) {
  uint32_t power = 0x80000000;
  for (uint32_t square = 0x40000000; n != 0; n >>= 1, square = crc_multiply(square, square)) {
    if ((n & 1) != 0) power = crc_multiply(power, square);
  }
  return power;
}

// For the little-endian processors that have checksum instructions.
inline uint64_t crc_word_at(const uint8_t* data) {
  uint64_t word = 0;
  std::memcpy(&word, data, sizeof word);
  return word;
}

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_CRC32C_KERNELS_H_
