#include "checkpoint/incremental/row_plan.h"

#include <algorithm>
#include <functional>
#include <random>
#include <set>
#include <vector>

#include "gtest/gtest.h"
#include "os/hash128.h"

namespace tfckpt::test {
namespace {

using internal::ByteSpan;
using internal::Extent;
using internal::RowBounds;

constexpr uint64_t kRow = 1024;

// Follows the plans for one table, and checks each. Gives the mean share that a save writes.
double mean_share_written(uint64_t rows, const RowBounds& bounds, int saves,
                          const std::function<uint64_t()>& next_changed_row) {
  const uint64_t bytes = rows * kRow;
  std::vector<Extent> stored = {{{0, bytes}, 0, 0, 7}};
  std::vector<uint64_t> sizes = {bytes};
  // Where the present value of each row is: its file, and its offset there.
  std::vector<std::pair<uint32_t, uint64_t>> places(rows);
  for (uint64_t row = 0; row < rows; ++row) places[row] = {0, row * kRow};
  uint64_t written = 0;
  for (int save = 0; save < saves && !::testing::Test::HasFailure(); ++save) {
    std::set<uint64_t> changed;
    while (changed.size() < rows / 100) changed.insert(next_changed_row());
    internal::TableChange table{bytes, kRow, stored, {}};
    for (const uint64_t row : changed) {
      table.changed.push_back({row * kRow, (row + 1) * kRow});
      places[row].second = 1;
    }
    const internal::TablePlan plan = internal::plan_rows({table}, sizes, bounds).at(0);

    stored = plan.kept;
    std::set<uint32_t> files;
    uint64_t dead = 0;
    for (const Extent& extent : stored) {
      dead += (files.insert(extent.file).second ? sizes[extent.file] : 0) - extent.size();
    }
    EXPECT_LE(files.size(), bounds.files);
    EXPECT_LE(dead, bounds.dead_bytes);
    const auto file = static_cast<uint32_t>(sizes.size());
    sizes.push_back(0);
    for (const ByteSpan& span : plan.fresh) {
      stored.push_back({span, sizes[file], file, 7});
      for (uint64_t at = span.start; at < span.end; at += kRow, sizes[file] += kRow)
        places[at / kRow] = {file, sizes[file]};
    }
    written += sizes[file];
    std::sort(stored.begin(), stored.end(),
              [](const Extent& a, const Extent& b) { return a.start < b.start; });
    EXPECT_LE(stored.size(), bounds.slices + 1);
    uint64_t at = 0;
    for (const Extent& extent : stored) {
      for (; at < extent.end; at += kRow) {
        if (at < extent.start || places[at / kRow].first != extent.file ||
            places[at / kRow].second != extent.offset + (at - extent.start))
          ADD_FAILURE() << "save " << save << " has the wrong bytes for row " << at / kRow;
      }
    }
    EXPECT_EQ(at, bytes);
  }
  return static_cast<double>(written) / static_cast<double>(bytes) / saves;
}

TEST(RowPlanTest, ARingCostsLittleMoreThanItsChangesLapAfterLap) {
  uint64_t next = 0;
  EXPECT_LT(
      mean_share_written(2003, RowBounds::of(2003 * kRow, 1), 300, [&] { return next++ % 2003; }),
      0.03);
}

TEST(RowPlanTest, ScatteredChangesCostUnderAFifthAndClusteredOnesFarLess) {
  constexpr uint64_t kRows = 1 << 16;
  const RowBounds bounds = RowBounds::of(kRows * kRow, 1);
  std::mt19937_64 random(1);
  EXPECT_LT(mean_share_written(kRows, bounds, 30, [&] { return random() % kRows; }), 0.2);
  EXPECT_LT(mean_share_written(kRows, bounds, 30, [&] { return random() % (kRows / 8); }), 0.06);
}

TEST(RowPlanTest, TheTightestBoundsHold) {
  std::mt19937_64 random(2);
  for (const RowBounds& bounds : {RowBounds{0, 9, 1 << 20}, RowBounds{3, 9, 1 << 20},
                                  RowBounds{70, 1, 1 << 20}, RowBounds{999, 9, 25 * kRow}}) {
    mean_share_written(1000, bounds, 40, [&] { return random() % 1000; });
  }
  EXPECT_LE(RowBounds::of(uint64_t{1} << 40, 1).slices, 130'000U);
  EXPECT_LE(RowBounds::of(uint64_t{1} << 40, 64).slices * 64, 130'000U);
}

// The values are those of libxxhash's XXH3_128bits().
TEST(Hash128Test, IsXxh3) {
  const std::vector<uint8_t> zeros(5000);
  EXPECT_TRUE(
      (os::hash128(zeros.data(), 0) == os::Hash128{0x6001C324468D497F, 0x99AA06D3014798D8}));
  EXPECT_TRUE(
      (os::hash128(zeros.data(), 5000) == os::Hash128{0x95929931B75A6D9F, 0x4F64C6C368368322}));
}

}  // namespace
}  // namespace tfckpt::test
