#include "tfckpt/strided.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "adapters/checks.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

// A tensor with permuted, padded, spaced and reversed axes, in memory that it just fits.
struct RandomLayout {
  explicit RandomLayout(std::mt19937& random) {
    const auto below = [&](uint32_t n) { return static_cast<int64_t>(random() % n); };
    constexpr DType kTypes[] = {DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kInt64,
                                DType::kComplex128};
    tensor.dtype = kTypes[below(5)];
    element = dtype_size(tensor.dtype);

    // Some are taller or wider than a tile.
    const std::vector<std::vector<uint32_t>> limits = {{200},     {90, 90},    {1500, 20},
                                                       {20, 300}, {20, 9, 20}, {5, 4, 6, 3, 4}};
    for (const uint32_t limit : limits[random() % limits.size()]) {
      tensor.shape.push_back(1 + below(limit));
    }
    std::vector<size_t> order(tensor.shape.rank());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);

    tensor.strides.resize(order.size());
    int64_t stride = below(4) == 0 ? 2 : 1;
    int64_t last = 0;
    for (const size_t axis : order) {
      const bool reversed = below(5) == 0;
      tensor.strides[axis] = reversed ? -stride : stride;
      last += stride * (tensor.shape[axis] - 1);
      if (reversed) origin += stride * (tensor.shape[axis] - 1);
      stride = stride * tensor.shape[axis] + (below(3) == 0 ? below(5) : 0);
    }
    memory.resize(static_cast<size_t>(last + 1) * element);
    for (uint8_t& byte : memory) byte = static_cast<uint8_t>(random());
    tensor.data = &memory[byte_of(0)];
  }

  // Where the element with this row-major index is.
  size_t byte_of(size_t index) const {
    auto rest = static_cast<int64_t>(index);
    int64_t at = origin;
    for (size_t axis = tensor.shape.rank(); axis-- > 0; rest /= tensor.shape[axis]) {
      at += rest % tensor.shape[axis] * tensor.strides[axis];
    }
    return static_cast<size_t>(at) * element;
  }

  Strided tensor;
  size_t element = 0;
  int64_t origin = 0;
  std::vector<uint8_t> memory;
};

TEST(StridedTest, AnyRangeOfAnyLayoutMovesExactlyItsElements) {
  std::mt19937 random(7);
  int copiers = 0;
  for (int round = 0; round < 400; ++round) {
    RandomLayout layout(random);
    SCOPED_TRACE(dtype_name(layout.tensor.dtype) + layout.tensor.shape.to_string() + " strides " +
                 Shape(layout.tensor.strides).to_string());
    ASSERT_OK_AND_ASSIGN(const TensorView view, strided_view("x", layout.tensor));
    ASSERT_FALSE(view.read_only);
    const auto count = static_cast<size_t>(view.shape.num_elements());
    const size_t size = layout.element;
    if (view.copier == nullptr) {
      for (size_t i = 0; i < count; ++i) ASSERT_EQ(layout.byte_of(i), i * size);
      continue;
    }
    ++copiers;

    const size_t begin = round % 4 == 0 ? 0 : random() % count;
    const size_t length = round % 4 == 0 ? count : random() % (count - begin + 1);
    std::vector<uint8_t> unaligned(1 + length * size);
    const absl::Span<uint8_t> flat = absl::MakeSpan(unaligned).subspan(1);
    ASSERT_OK(view.copier->read(begin * size, flat));
    std::vector<uint8_t> expected = layout.memory;
    for (size_t i = 0; i < length; ++i) {
      uint8_t* const element = &expected[layout.byte_of(begin + i)];
      ASSERT_EQ(std::memcmp(&flat[i * size], element, size), 0) << "element " << begin + i;
      for (size_t k = 0; k < size; ++k) element[k] = ++flat[i * size + k];
    }
    ASSERT_OK(view.copier->write(begin * size, flat));
    ASSERT_TRUE(layout.memory == expected);
  }
  EXPECT_GT(copiers, 250);
}

TEST(StridedTest, RowMajorMemoryNeedsNoCopier) {
  float data[6] = {};
  for (const Strided& tensor : std::vector<Strided>{{DType::kFloat32, {2, 3}, {}, data},
                                                    {DType::kFloat32, {2, 3}, {3, 1}, data},
                                                    {DType::kFloat32, {2, 1, 3}, {3, -99, 1}, data},
                                                    {DType::kFloat32, {0, 3}, {1, 0}, data},
                                                    {DType::kFloat32, {}, {}, data}}) {
    ASSERT_OK_AND_ASSIGN(const TensorView view, strided_view("x", tensor));
    EXPECT_EQ(view.data, data) << tensor.shape;
    EXPECT_EQ(view.copier, nullptr) << tensor.shape;
  }
}

TEST(StridedTest, ElementsThatShareMemoryAreSavedButNotRestored) {
  struct Case {
    std::vector<int64_t> strides;
    std::vector<float> stored;
    bool overlaps;
  };
  for (const Case& c : std::vector<Case>{{{0, 1}, {0, 1, 0, 1, 0, 1}, true},
                                         {{1, 0}, {0, 0, 1, 1, 2, 2}, true},
                                         {{1, 1}, {0, 1, 1, 2, 2, 3}, true},
                                         {{2, 4}, {0, 4, 2, 6, 4, 8}, true},
                                         {{2, 3}, {0, 3, 2, 5, 4, 7}, false}}) {
    SCOPED_TRACE(Shape(c.strides).to_string());
    std::vector<float> memory = counting(9);
    Variables variables;
    variables.add(strided_source("x", [&] {
      return Strided{DType::kFloat32, {3, 2}, c.strides, memory.data()};
    }));
    ASSERT_OK_AND_ASSIGN(const Tensor tensor, stored_tensor(variables, "x"));
    EXPECT_EQ(*tensor.to_vector<float>(), c.stored);

    const std::vector<float> other = counting(6, 100);
    const absl::Status restored = carry(Variables().add("x", other, {3, 2}), variables).status();
    if (c.overlaps) {
      EXPECT_ERROR(restored, kInvalidArgument, "\"x\"");
      EXPECT_EQ(memory, counting(9));
    } else {
      EXPECT_OK(restored);
      EXPECT_EQ(memory, (std::vector<float>{100, 1, 102, 101, 104, 103, 6, 105, 8}));
    }
  }
}

TEST(StridedTest, RefusesWhatMakesNoSense) {
  std::string data[4];
  constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
  const auto view = [&](DType dtype, const Shape& shape, const std::vector<int64_t>& strides) {
    return strided_view("x", {dtype, shape, strides, data});
  };
  EXPECT_ERROR(view(DType::kFloat32, {2, 2}, {1}), kInvalidArgument, "\"x\"", "differ in number");
  EXPECT_ERROR(view(DType::kFloat32, {2, 2}, {1, kLeast}), kInvalidArgument, "beyond any memory");
  EXPECT_ERROR(view(DType::kFloat32, {9, 2}, {int64_t{1} << 60, 1}), kInvalidArgument, "beyond");
  EXPECT_ERROR(view(DType::kFloat32, {-2, 2}, {1, 2}), kInvalidArgument, "\"x\"", "[-2, 2]");
  EXPECT_ERROR(view(DType::kInvalid, {2, 2}, {1, 2}), kInvalidArgument, "\"x\"", "dtype");
  EXPECT_ERROR(view(DType::kString, {2, 2}, {1, 2}), kInvalidArgument, "must be row-major");
  EXPECT_OK(view(DType::kString, {2, 2}, {2, 1}));
  EXPECT_ERROR(strided_view("x", {DType::kFloat32, {2, 2}, {1, 2}, nullptr}), kInvalidArgument,
               "null");
  EXPECT_ERROR(
      Variables().add(strided_source("x", [] { return absl::AbortedError("gone"); })).views(),
      kAborted, "\"x\"", "gone");
}

}  // namespace
}  // namespace tfckpt::test
