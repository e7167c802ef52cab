#include "base/crc32c.h"

#include <iostream>
#include <random>

#include "os/crc32c_kernels.h"
#include "support/random_bytes.h"
#include "support/testing.h"

namespace tfckpt::internal {
namespace {

uint32_t advance_bit_by_bit(uint32_t state, std::string_view bytes) {
  for (const char byte : bytes) {
    state ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) state = (state >> 1) ^ (state % 2 * 0x82F63B78);
  }
  return state;
}

TEST(Crc32cTest, GivesThePublishedValues) {
  EXPECT_EQ(crc32c(""), 0U);
  EXPECT_EQ(crc32c("123456789"), 0xE3069283);
  EXPECT_EQ(crc32c(std::string(32, '\0')), 0x8A9136AA);
  EXPECT_EQ(crc32c(std::string(32, '\xFF')), 0x62A8AB43U);
  EXPECT_EQ(mask_crc(0xE3069283), 0xC78AB0E5);
  EXPECT_EQ(unmask_crc(0xC78AB0E5), 0xE3069283);
}

TEST(Crc32cTest, ThePortableKernelFollowsTheDefinition) {
  std::string bytes = test::random_bytes(100);
  const os::CrcKernel portable = os::crc_kernels().front();
  for (size_t size = 0; size <= bytes.size(); ++size) {
    ASSERT_EQ(portable.advance(12345, test::as_span(bytes).data(), size),
              advance_bit_by_bit(12345, bytes.substr(0, size)));
  }
}

TEST(Crc32cTest, EveryKernelAgreesWithThePortableOne) {
  std::string bytes = test::random_bytes(100'000);
  const std::vector<os::CrcKernel> kernels = os::crc_kernels();
  for (const os::CrcKernel& kernel : kernels) std::cout << "kernel: " << kernel.name << '\n';
  std::mt19937 random(1);
  for (size_t trial = 0; trial < 1400; ++trial) {
    const size_t size = trial < 1300 ? trial : random() % bytes.size();
    // Ending at the last byte lets a sanitizer see a read that goes too far.
    const uint8_t* const data = test::as_span(bytes).end() - size;
    const auto state = static_cast<uint32_t>(random());
    const uint32_t expected = kernels.front().advance(state, data, size);
    for (size_t k = 1; k < kernels.size(); ++k) {
      ASSERT_EQ(kernels[k].advance(state, data, size), expected) << kernels[k].name << ", " << size;
    }
  }
}

TEST(Crc32cTest, PartsExtendAndCombineToTheWhole) {
  const std::string bytes = test::random_bytes(70'000);
  for (const size_t cut : std::vector<size_t>{0, 1, 4096, 33'333, 69'999, 70'000}) {
    const std::string head = bytes.substr(0, cut);
    const std::string tail = bytes.substr(cut);
    EXPECT_EQ(crc32c_extend(crc32c(head), tail.data(), tail.size()), crc32c(bytes));
    EXPECT_EQ(crc32c_combine(crc32c(head), crc32c(tail), tail.size()), crc32c(bytes));
  }
}

TEST(Crc32cTest, CombinesLengthsBeyondFourGiB) {
  // x has the order 2^31 - 1 here, so that many bytes bring any checksum back to itself.
  constexpr uint64_t kPeriod = (uint64_t{1} << 31) - 1;
  EXPECT_EQ(crc32c_combine(0xE3069283, 7, 1000 * kPeriod + 5), crc32c_combine(0xE3069283, 7, 5));
  EXPECT_NE(crc32c_combine(0xE3069283, 7, (uint64_t{1} << 32) + 5),
            crc32c_combine(0xE3069283, 7, 5));
}

}  // namespace
}  // namespace tfckpt::internal
