#include "tensor/boxes.h"

#include <random>
#include <utility>
#include <vector>

#include "support/testing.h"

namespace tfckpt::test {
namespace {

std::vector<const Box*> pointers_to(const std::vector<Box>& boxes) {
  std::vector<const Box*> pointers;
  pointers.reserve(boxes.size());
  for (const Box& box : boxes) pointers.push_back(&box);
  return pointers;
}

Box random_box(std::mt19937& rng, size_t rank, unsigned starts, unsigned lengths) {
  Box box;
  for (size_t axis = 0; axis < rank; ++axis) {
    box.start.push_back(static_cast<int64_t>(rng() % starts));
    box.shape.push_back(static_cast<int64_t>(rng() % lengths) + 1);
  }
  return box;
}

// Where the element at `position` of `from` is in `to`; -1 if it is outside.
int64_t position_in(const Box& from, int64_t position, const Box& to) {
  int64_t result = 0;
  int64_t stride = 1;
  for (size_t axis = from.shape.rank(); axis-- > 0; position /= from.shape[axis]) {
    const int64_t at = from.start[axis] + position % from.shape[axis] - to.start[axis];
    if (at < 0 || at >= to.shape[axis]) return -1;
    result += at * stride;
    stride *= to.shape[axis];
  }
  return result;
}

TEST(BoxesTest, RunsVisitExactlyTheSharedElementsOfARange) {
  std::mt19937 rng(1);
  for (int round = 0; round < 3000; ++round) {
    const size_t rank = rng() % 5;
    const Box from = random_box(rng, rank, 2, 4);
    const Box to = random_box(rng, rank, 2, 4);
    const auto count = static_cast<uint64_t>(from.shape.num_elements());
    const uint64_t first = round % 2 == 0 ? 0 : rng() % count;
    const uint64_t last = round % 2 == 0 ? count : first + rng() % (count - first + 1);

    std::vector<std::pair<uint64_t, uint64_t>> expected;
    for (uint64_t i = first; i < last; ++i) {
      const int64_t place = position_in(from, static_cast<int64_t>(i), to);
      if (place >= 0) expected.emplace_back(i, place);
    }
    std::vector<std::pair<uint64_t, uint64_t>> found;
    const auto visit = [&](uint64_t source, uint64_t target, uint64_t size) {
      EXPECT_TRUE(found.empty() || found.back() != std::make_pair(source - 1, target - 1));
      for (uint64_t i = 0; i < size; ++i) found.emplace_back(source + i, target + i);
      return absl::OkStatus();
    };
    ASSERT_OK(internal::for_each_run(from, to, visit, first, last));
    ASSERT_EQ(found, expected) << from << " to " << to << " from " << first << " until " << last;
    if (round % 2 == 0) {
      ASSERT_EQ(internal::shared_elements(from, to), expected.size());
    }
  }
}

TEST(BoxesTest, FindsTheOneOverlapAmongScatteredBoxes) {
  std::mt19937 rng(2);
  for (size_t round = 0; round < 60; ++round) {
    const size_t rank = 1 + round % 3;
    std::vector<Box> boxes;
    Box clash;
    for (int i = 0; i < 200; ++i) {
      const Box box = random_box(rng, rank, rank == 1 ? 600 : 30, 7);
      bool overlaps = false;
      for (const Box& other : boxes) overlaps |= internal::intersect(box, other).has_value();
      (overlaps ? clash : boxes.emplace_back()) = box;
    }
    EXPECT_OK(internal::check_disjoint(pointers_to(boxes)));
    boxes.push_back(clash);
    EXPECT_ERROR(internal::check_disjoint(pointers_to(boxes)), kInvalidArgument, clash.to_string());
  }
}

// Comparing these in pairs would pass the limit on work.
TEST(BoxesTest, ChecksThousandsOfSlicesThatFormAGridOrASpiral) {
  std::vector<Box> grid;
  grid.reserve(6000);
  for (int i = 0; i < 6000; ++i) grid.push_back({{i % 2, i / 2 % 50, i / 100}, {1, 1, 1}});
  EXPECT_OK(internal::check_tiling({2, 50, 60}, pointers_to(grid)));
  grid.pop_back();
  EXPECT_ERROR(internal::check_tiling({2, 50, 60}, pointers_to(grid)), kInvalidArgument,
               "5999 of the 6000");

  constexpr int kSide = 3000;
  std::vector<Box> spiral;
  for (int near = 0, far = kSide - 1; near < far; ++near, --far) {
    spiral.push_back({{near, near}, {1, far - near}});
    spiral.push_back({{near, far}, {far - near, 1}});
    spiral.push_back({{far, near + 1}, {1, far - near}});
    spiral.push_back({{near + 1, near}, {far - near, 1}});
  }
  EXPECT_OK(internal::check_tiling({kSide, kSide}, pointers_to(spiral)));
}

TEST(BoxesTest, ThousandsOfEqualBoxesOverlapButEmptyOnesDoNot) {
  EXPECT_ERROR(internal::check_disjoint(pointers_to(std::vector<Box>(5000, {{0}, {1}}))),
               kInvalidArgument, "overlap");
  EXPECT_OK(internal::check_disjoint(pointers_to(std::vector<Box>(5000, {{0}, {0}}))));
}

}  // namespace
}  // namespace tfckpt::test
