// CRC-32C on Arm64: three interleaved streams of the `crc32c` instructions, which
// hides their latency, joined by multiplying each past the streams that follow it.

#include "os/crc32c_kernels.h"

#if defined(__aarch64__) && defined(__GNUC__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__

#include <array>

#ifdef __linux__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

// <arm_acle.h> hides these unless the whole file is built for the extension.
#ifdef __clang__
#define TFCKPT_CRC __attribute__((target("crc")))
#define TFCKPT_CRC_WORD __builtin_arm_crc32cd
#define TFCKPT_CRC_BYTE __builtin_arm_crc32cb
#else
#define TFCKPT_CRC __attribute__((target("+crc")))
#define TFCKPT_CRC_WORD __builtin_aarch64_crc32cx
#define TFCKPT_CRC_BYTE __builtin_aarch64_crc32cb
#endif

namespace tfckpt::os {
namespace {

// Entry [k][v] is the k-th four bits of a state, holding v, times `factor`.
constexpr std::array<std::array<uint32_t, 16>, 8> make_products(uint32_t factor) {
  std::array<std::array<uint32_t, 16>, 8> products{};
  for (uint32_t k = 0; k < 8; ++k) {
    for (uint32_t v = 0; v < 16; ++v) products[k][v] = crc_multiply(v << (4 * k), factor);
  }
  return products;
}

// The state after kBytes zero bytes.
template <size_t kBytes>
uint32_t skip_zeros(uint32_t state) {
  static constexpr auto kProducts = make_products(crc_power(8 * kBytes));
  uint32_t product = 0;
  for (size_t k = 0; k < 8; ++k, state >>= 4) product ^= kProducts[k][state & 15];
  return product;
}

template <size_t kStream>
TFCKPT_CRC void advance_three_streams(uint32_t& state, const uint8_t*& data, size_t& size) {
  for (; size >= 3 * kStream; data += 3 * kStream, size -= 3 * kStream) {
    uint32_t first = state;
    uint32_t second = 0;
    uint32_t third = 0;
    for (size_t i = 0; i < kStream; i += 8) {
      first = TFCKPT_CRC_WORD(first, crc_word_at(data + i));
      second = TFCKPT_CRC_WORD(second, crc_word_at(data + kStream + i));
      third = TFCKPT_CRC_WORD(third, crc_word_at(data + 2 * kStream + i));
    }
    state = skip_zeros<2 * kStream>(first) ^ skip_zeros<kStream>(second) ^ third;
  }
}

TFCKPT_CRC uint32_t advance_interleaved(uint32_t state, const uint8_t* data, size_t size) {
  advance_three_streams<5440>(state, data, size);
  advance_three_streams<336>(state, data, size);
  for (; size >= 8; data += 8, size -= 8) state = TFCKPT_CRC_WORD(state, crc_word_at(data));
  for (; size > 0; ++data, --size) state = TFCKPT_CRC_BYTE(state, *data);
  return state;
}

bool has_crc_instructions() {
#if defined(__ARM_FEATURE_CRC32)
  return true;
#elif defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#else
  return false;
#endif
}

}  // namespace

void add_arm_crc_kernels(std::vector<CrcKernel>& kernels) {
  if (has_crc_instructions()) kernels.push_back({"arm64-crc", advance_interleaved});
}

}  // namespace tfckpt::os

#undef TFCKPT_CRC
#undef TFCKPT_CRC_WORD
#undef TFCKPT_CRC_BYTE

#else

void tfckpt::os::add_arm_crc_kernels(std::vector<CrcKernel>& /*kernels*/) {}

#endif
