#include "tensor/nan_scan.h"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#include "support/testing.h"
#include "tfckpt/cast.h"

namespace tfckpt::test {
namespace {

using internal::elements_hold_nan;

// Long enough for one vector of each width, and a rest.
constexpr size_t kScanBytes = 64 + 32 + 16 + 8 + 4;

TEST(NanScanTest, AgreesWithACastOnEveryBitPatternOfTheSmallFloats) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat8E5M2,
                            DType::kFloat8E4M3FN, DType::kFloat8E4M3FNUZ, DType::kFloat8E4M3B11FNUZ,
                            DType::kFloat8E5M2FNUZ, DType::kFloat8E8M0FNU, DType::kFloat4E2M1FN}) {
    const size_t width = dtype_size(dtype);
    for (uint32_t bits = 0; bits < 1U << (8 * width); ++bits) {
      float value = 0;
      ASSERT_OK(cast_elements(dtype, &bits, DType::kFloat32, &value, 1));
      uint8_t bytes[kScanBytes] = {};
      std::memcpy(bytes + bits * width % kScanBytes, &bits, width);
      ASSERT_EQ(elements_hold_nan(dtype, bytes), std::isnan(value)) << dtype << " " << bits;
    }
  }
}

template <typename Float>
void expect_found_at_any_place_and_cut(DType dtype) {
  using Limits = std::numeric_limits<Float>;
  const Float others[] = {Limits::infinity(), -Limits::infinity(), Limits::max(), -Float{0}};
  constexpr size_t kCount = kScanBytes / sizeof(Float);
  // At kCount there is no NaN.
  for (size_t place = 0; place <= kCount; ++place) {
    Float values[kCount];
    for (size_t i = 0; i < kCount; ++i) values[i] = others[i % 4];
    auto* const data = reinterpret_cast<uint8_t*>(values);
    if (place < kCount) {
      values[place] = others[place % 2];
      data[place * sizeof(Float)] = 1;  // One bit away from infinity.
    }
    const absl::Span<const uint8_t> bytes(data, sizeof values);
    for (size_t cut = 0; cut + 1 < bytes.size(); ++cut) {
      internal::NanScan scan(2);
      scan.look(1, dtype, cut + 1, bytes.subspan(cut + 1));
      scan.look(1, dtype, 0, bytes.first(cut));
      scan.look(1, dtype, cut, bytes.subspan(cut, 1));
      ASSERT_EQ(scan.found(1), place < kCount) << dtype << " at " << place << ", cut at " << cut;
      ASSERT_FALSE(scan.found(0));
    }
  }
}

TEST(NanScanTest, TellsNanFromInfinityAtAnyPlaceHoweverTheBytesAreCut) {
  expect_found_at_any_place_and_cut<float>(DType::kFloat32);
  expect_found_at_any_place_and_cut<float>(DType::kComplex64);
  expect_found_at_any_place_and_cut<double>(DType::kFloat64);
  expect_found_at_any_place_and_cut<double>(DType::kComplex128);
}

TEST(NanScanTest, IntegersHoldNone) {
  EXPECT_FALSE(elements_hold_nan(DType::kInt32, std::vector<uint8_t>(kScanBytes, 0xFF)));
}

}  // namespace
}  // namespace tfckpt::test
