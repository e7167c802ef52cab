#include "tfckpt/cast.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "os/cast_kernels.h"
#include "support/testing.h"

namespace tfckpt {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

uint16_t encoded(DType dtype, double value) {
  uint16_t bits = 0;
  EXPECT_OK(cast_elements(DType::kFloat64, &value, dtype, &bits, 1));
  return bits;
}

double decoded(DType dtype, uint16_t bits) {
  double value = 0;
  EXPECT_OK(cast_elements(dtype, &bits, DType::kFloat64, &value, 1));
  return value;
}

TEST(CastTest, SmallFloatsHaveTheirPublishedExtremes) {
  EXPECT_EQ(decoded(DType::kFloat16, 0x7bff), 65504);
  EXPECT_EQ(decoded(DType::kFloat16, 0x0001), std::ldexp(1, -24));
  EXPECT_EQ(decoded(DType::kBFloat16, 0xbf80), -1);
  EXPECT_EQ(decoded(DType::kFloat8E5M2, 0x7b), 57344);
  EXPECT_EQ(decoded(DType::kFloat8E5M2, 0x7c), kInfinity);
  EXPECT_EQ(decoded(DType::kFloat8E4M3FN, 0x7e), 448);
  EXPECT_EQ(decoded(DType::kFloat8E4M3FNUZ, 0x7f), 240);
  EXPECT_EQ(decoded(DType::kFloat8E4M3B11FNUZ, 0x7f), 30);
  EXPECT_EQ(decoded(DType::kFloat8E5M2FNUZ, 0x7f), 57344);
  EXPECT_TRUE(std::isnan(decoded(DType::kFloat8E4M3FN, 0xff)));
  EXPECT_TRUE(std::isnan(decoded(DType::kFloat8E5M2FNUZ, 0x80)));
}

TEST(CastTest, EveryValueRoundTripsAndTiesGoToEven) {
  for (const DType dtype :
       {DType::kFloat16, DType::kBFloat16, DType::kFloat8E5M2, DType::kFloat8E4M3FN,
        DType::kFloat8E4M3FNUZ, DType::kFloat8E4M3B11FNUZ, DType::kFloat8E5M2FNUZ}) {
    const int count = 1 << (8 * dtype_size(dtype));
    for (int pattern = 0; pattern<count; pattern += count> 256 ? 7 : 1) {
      const auto bits = static_cast<uint16_t>(pattern);
      const double value = decoded(dtype, bits);
      if (std::isnan(value)) {
        ASSERT_TRUE(std::isnan(decoded(dtype, encoded(dtype, value)))) << dtype << " " << bits;
        continue;
      }
      ASSERT_EQ(encoded(dtype, value), bits) << dtype;
      const double next = decoded(dtype, static_cast<uint16_t>(bits + 1));
      if (pattern + 1 >= count / 2 || !std::isfinite(next)) continue;
      const double middle = (value + next) / 2;
      ASSERT_EQ(encoded(dtype, middle), bits + bits % 2) << dtype;
      ASSERT_EQ(encoded(dtype, std::nextafter(middle, 0)), bits) << dtype;
      ASSERT_EQ(encoded(dtype, std::nextafter(middle, kInfinity)), bits + 1) << dtype;
    }
  }
}

TEST(CastTest, WhatIsTooLargeBecomesInfinityOrNan) {
  EXPECT_EQ(encoded(DType::kFloat16, 65519), 0x7bff);
  EXPECT_EQ(encoded(DType::kFloat16, 65520), 0x7c00);
  EXPECT_EQ(encoded(DType::kFloat16, -1e300), 0xfc00);
  EXPECT_EQ(encoded(DType::kFloat8E4M3FN, 1000), 0x7f);
  EXPECT_EQ(encoded(DType::kFloat8E4M3FNUZ, -kInfinity), 0x80);
  EXPECT_EQ(encoded(DType::kFloat8E4M3FNUZ, -1e-30), 0);
}

// Every pattern of one or two bytes. A longer element gets each as its top bits, followed in turn
// by those that decide how it rounds: none, the lowest, all, one alone, or any.
std::vector<uint8_t> telling_elements(size_t size) {
  std::mt19937_64 random(16);
  std::vector<uint8_t> bytes = {0};  // So that the elements are not aligned.
  for (uint64_t top = 0; top < (size == 1 ? 1027 : 65536); ++top) {
    const size_t rest = size > 2 ? 8 * size - 16 : 0;
    const uint64_t all = (uint64_t{1} << rest) - 1;
    const uint64_t tie = ((random() | 1) << (rest - std::min<size_t>(rest, 1 + top % 8))) & all;
    const uint64_t tails[] = {0, 1, all, tie, tie + 1, tie - 1, random()};
    const uint64_t bits =
        top << rest | (tails[top % 128 == 0 ? top / 128 % 2 : random() % 7] & all);
    bytes.resize(bytes.size() + size);
    std::memcpy(&bytes[bytes.size() - size], &bits, size);
  }
  return bytes;
}

// Runs that are shorter than a vector take the scalar code.
std::vector<uint8_t> cast_in_runs(DType from, const std::vector<uint8_t>& in, DType to,
                                  size_t run) {
  const size_t count = (in.size() - 1) / dtype_size(from);
  std::vector<uint8_t> out(1 + count * dtype_size(to));
  for (size_t i = 0; i < count; i += run) {
    EXPECT_OK(cast_elements(from, &in[1 + i * dtype_size(from)], to, &out[1 + i * dtype_size(to)],
                            std::min(run, count - i)));
  }
  return out;
}

TEST(CastTest, LongRunsGiveTheScalarCodesBitsInAnyFloatMode) {
#if defined(__x86_64__)
  constexpr uint64_t kOddMode = 0xE040;  // Flush results and operands to zero; round to zero.
#elif defined(__aarch64__)
  constexpr uint64_t kOddMode = 0x7C00000;  // The same, with default NaNs and Arm's own float16.
#else
  constexpr uint64_t kOddMode = 0;
#endif
  constexpr size_t kShortRun = os::CastKernels::kLanes - 1;
  for (const DType from : {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64,
                           DType::kFloat8E4M3FN, DType::kFloat8E8M0FNU, DType::kInt8}) {
    const std::vector<uint8_t> in = telling_elements(dtype_size(from));
    for (const DType to : {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
      const std::vector<uint8_t> expected = cast_in_runs(from, in, to, kShortRun);
      EXPECT_TRUE(cast_in_runs(from, in, to, 5003) == expected) << from << " to " << to;
      os::set_float_mode(kOddMode);
      const std::vector<uint8_t> vectorised = cast_in_runs(from, in, to, in.size());
      const std::vector<uint8_t> scalar = cast_in_runs(from, in, to, kShortRun);
      EXPECT_EQ(os::float_mode(), kOddMode);
      os::set_float_mode(0);
      EXPECT_TRUE(vectorised == expected && scalar == expected) << from << " to " << to;
    }
  }
}

TEST(CastTest, IntegersMustFit) {
  ASSERT_OK_AND_ASSIGN(const Tensor wide, Tensor::from_values<int64_t>({-128, 127}, {2}));
  EXPECT_EQ(*cast(wide, DType::kInt8)->to_vector<int8_t>(), (std::vector<int8_t>{-128, 127}));
  EXPECT_EQ(*cast(wide, DType::kFloat32)->to_vector<float>(), (std::vector<float>{-128, 127}));
  EXPECT_ERROR(cast(wide, DType::kUInt64), kOutOfRange, "-128", "uint64");

  const std::vector<uint8_t> nibbles = {0x0f, 0xff, 0x07};
  ASSERT_OK_AND_ASSIGN(const Tensor int4, Tensor::from_bytes(DType::kInt4, {3}, nibbles));
  EXPECT_EQ(*cast(int4, DType::kInt32)->to_vector<int>(), (std::vector<int>{-1, -1, 7}));
}

TEST(CastTest, RefusesWhatWouldLoseMeaning) {
  EXPECT_ERROR(cast_elements(DType::kFloat32, nullptr, DType::kInt32, nullptr, 0), kInvalidArgument,
               "float32 to int32");
  EXPECT_ERROR(cast_elements(DType::kComplex64, nullptr, DType::kFloat32, nullptr, 0),
               kInvalidArgument, "complex64");
  EXPECT_ERROR(cast(*Tensor::from_values<std::string>({"1"}, {}), DType::kFloat32),
               kInvalidArgument, "string");
}

}  // namespace
}  // namespace tfckpt
