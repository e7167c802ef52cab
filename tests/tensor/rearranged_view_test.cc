#include "tensor/rearranged_view.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <random>

#include "support/opaque_copier.h"
#include "support/testing.h"
#include "tensor/casting_view.h"
#include "tensor/strided_copy.h"
#include "tensor/views.h"
#include "tfckpt/strided.h"

namespace tfckpt::internal {
namespace {

TensorView behind_copier(std::vector<float>& values, const Shape& shape) {
  TensorView view;
  view.name = "v";
  view.dtype = DType::kFloat32;
  view.shape = shape;
  view.copier = std::make_shared<test::OpaqueCopier>(values.data());
  return view;
}

size_t calls(const TensorView& view) {
  return static_cast<test::OpaqueCopier&>(*view.copier).calls.exchange(0);
}

// Reads or writes the view in ranges of `step` elements, in a random order.
template <typename T>
void move_shuffled(bool writing, const TensorView& view, std::vector<T>& flat, size_t step) {
  std::vector<size_t> starts;
  for (size_t at = 0; at < flat.size(); at += step) starts.push_back(at);
  std::shuffle(starts.begin(), starts.end(), std::mt19937(16));
  for (const size_t at : starts) {
    const absl::Span<uint8_t> bytes(reinterpret_cast<uint8_t*>(&flat[at]),
                                    std::min(step, flat.size() - at) * sizeof(T));
    ASSERT_OK(writing ? store_in_view(view, at * sizeof(T), bytes)
                      : load_from_view(view, at * sizeof(T), bytes));
  }
}

TEST(RearrangedViewTest, ReadsABoxOfACopierReorderedAndCast) {
  std::vector<float> values(4 * 5 * 6);
  std::iota(values.begin(), values.end(), 0);
  ASSERT_OK_AND_ASSIGN(const TensorView window,
                       window_view(behind_copier(values, {4, 5, 6}), {{1, 2, 3}, {3, 2, 2}}));
  ASSERT_OK_AND_ASSIGN(const TensorView view, transposed_view(window, {2, 0, 1}));
  EXPECT_EQ(view.shape, Shape({6, 4, 5}));
  EXPECT_EQ(view.box, (Box{{3, 1, 2}, {2, 3, 2}}));
  std::vector<double> read(12);
  move_shuffled(false, casting_view(view, DType::kFloat64), read, 5);
  EXPECT_EQ(read, (std::vector<double>{45, 51, 75, 81, 105, 111, 46, 52, 76, 82, 106, 112}));
}

// Blocks, whole columns and tiles that are stored past the caches, against one row at a time.
TEST(StridedCopierTest, EveryWayOfMovingAColumnMajorTensorAgrees) {
  std::mt19937 random(18);
  for (const DType dtype :
       {DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kComplex128}) {
    for (const auto& [rows, columns, stride] : {std::array<int64_t, 3>{2, 2501, 2},
                                                {3, 700, 5},
                                                {16, 1100, 16},
                                                {67, 35, -67},
                                                {131, 530, 131},
                                                {1030, 70, 1033}}) {
      const size_t size = dtype_size(dtype);
      const size_t row_bytes = static_cast<size_t>(columns) * size;
      std::vector<uint8_t> memory(row_bytes * static_cast<size_t>(std::abs(stride)));
      std::generate(memory.begin(), memory.end(), std::ref(random));
      const size_t first = stride > 0 ? 0 : memory.size() - static_cast<size_t>(rows) * size;
      const TensorView view =
          *strided_view("v", {dtype, {rows, columns}, {1, stride}, &memory[first]});
      const auto by_rows = [&] {
        std::vector<uint8_t> flat(byte_size(view));
        move_shuffled(false, view, flat, row_bytes);
        return flat;
      };
      const StridedCopier& copier = *StridedCopier::of(view);
      const BlockGrid grid = *copier.snapshot_blocks();
      std::vector<uint8_t> flat(byte_size(view));
      for (size_t i = 0; i < grid.count(); ++i) {
        copier.read_block_past_caches(grid[i], &flat[grid.offset_of(grid[i])], row_bytes);
      }
      ASSERT_TRUE(flat == by_rows()) << dtype << " " << view.shape;
      std::reverse(flat.begin(), flat.end());
      ASSERT_OK(store_in_view(view, 0, flat));
      ASSERT_TRUE(flat == by_rows()) << dtype << " " << view.shape;
    }
  }
}

// It takes two bands, and the first ends within a row and within a range.
TEST(RearrangedViewTest, TransposesALargeCopierInFewCalls) {
  constexpr size_t kRows = 301;
  constexpr size_t kColumns = 28000;
  std::vector<float> values(kRows * kColumns);
  std::iota(values.begin(), values.end(), 0);
  std::vector<float> transposed(values.size());
  const TensorView from = behind_copier(values, {kRows, kColumns});
  move_shuffled(false, *transposed_view(from), transposed, 60001);
  EXPECT_LT(calls(from), 4 * kRows);
  for (size_t i = 0; i < values.size(); i += 97) {
    ASSERT_EQ(transposed[i], values[i % kRows * kColumns + i / kRows]) << i;
  }

  std::vector<float> back(values.size());
  const TensorView to = behind_copier(back, {kRows, kColumns});
  move_shuffled(true, *transposed_view(to), transposed, 60001);
  EXPECT_LT(calls(to), 4 * kRows);
  EXPECT_EQ(std::memcmp(back.data(), values.data(), 4 * values.size()), 0);
}

TEST(RearrangedViewTest, WorksWhenOtherViewsHoldAllTheMemoryForBands) {
  std::vector<float> large(size_t{8} << 20);
  std::vector<TensorView> unfinished;
  for (int i = 0; i < 4; ++i) {
    unfinished.push_back(*transposed_view(behind_copier(large, {2048, 4096})));
    ASSERT_OK(store_in_view(unfinished.back(), 0, std::vector<uint8_t>(4)));
  }
  std::vector<float> values(6);
  std::vector<float> transposed = {1, 4, 2, 5, 3, 6};
  const TensorView view = behind_copier(values, {2, 3});
  move_shuffled(true, *transposed_view(view), transposed, 1);
  EXPECT_EQ(calls(view), 6);
  EXPECT_EQ(values, (std::vector<float>{1, 2, 3, 4, 5, 6}));

  unfinished.clear();
  move_shuffled(true, *transposed_view(view), transposed, 1);
  EXPECT_EQ(calls(view), 1);
}

}  // namespace
}  // namespace tfckpt::internal
