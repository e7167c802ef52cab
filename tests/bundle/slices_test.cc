// Boxes and streams of tensors that are stored whole or in slices.

#include <random>

#include "bundle/bundle_testing.h"
#include "io/chunks.h"

namespace tfckpt::test {
namespace {

using SlicesTest = BundleTest;

// The row-major positions in `whole` of a box's elements.
std::vector<int32_t> positions_of(const Box& box, const Shape& whole) {
  std::vector<int32_t> positions = {0};
  for (size_t axis = 0; axis < whole.rank(); ++axis) {
    std::vector<int32_t> longer;
    for (const int32_t outer : positions) {
      for (int64_t i = 0; i < box.shape[axis]; ++i) {
        longer.push_back(static_cast<int32_t>(outer * whole[axis] + box.start[axis] + i));
      }
    }
    positions = std::move(longer);
  }
  return positions;
}

std::vector<std::string> spelled_out(const std::vector<int32_t>& numbers) {
  std::vector<std::string> strings(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) strings[i] = std::to_string(numbers[i]);
  return strings;
}

int64_t draw_below(std::mt19937& random, int64_t limit) {
  return static_cast<int64_t>(random()) % limit;
}

Box random_box(const Shape& whole, std::mt19937& random) {
  Box box = Box::whole(whole);
  for (size_t axis = 0; axis < whole.rank(); ++axis) {
    if (random() % 3 == 0) continue;
    box.start[axis] = draw_below(random, whole[axis]);
    box.shape[axis] = draw_below(random, whole[axis] - box.start[axis] + 1);
  }
  return box;
}

// Not a grid, in general.
std::vector<Box> random_tiling(const Shape& whole, int cuts, std::mt19937& random) {
  std::vector<Box> boxes = {Box::whole(whole)};
  for (int cut = 0; cut < cuts; ++cut) {
    Box& first = boxes[random() % boxes.size()];
    const size_t axis = random() % whole.rank();
    if (first.shape[axis] < 2) continue;
    Box second = first;
    first.shape[axis] = 1 + draw_below(random, first.shape[axis] - 1);
    second.start[axis] += first.shape[axis];
    second.shape[axis] -= first.shape[axis];
    boxes.push_back(second);
  }
  std::shuffle(boxes.begin(), boxes.end(), random);
  return boxes;
}

void expect_box(const CheckpointReader& reader, const Shape& whole, const Box& box) {
  const std::vector<int32_t> expected = positions_of(box, whole);
  ASSERT_OK_AND_ASSIGN(const Tensor tensor, reader.get_tensor("n", box));
  EXPECT_EQ(tensor.shape(), box.shape);
  EXPECT_TRUE(tensor.to_vector<int32_t>().value() == expected) << box;
  std::vector<int32_t> copied(expected.size());
  TensorView view = make_view("n", DType::kInt32, whole, copied.data(), box);
  const auto copier = CheckedCopier::attach(view);
  ASSERT_OK(reader.read_into(view));
  EXPECT_TRUE(copied == expected) << box;
  EXPECT_EQ(copier->bytes, 4 * expected.size());
}

void expect_stream(const CheckpointReader& reader, const Shape& whole, size_t piece) {
  const std::vector<int32_t> expected = positions_of(Box::whole(whole), whole);
  std::vector<int32_t> streamed(expected.size());
  absl::Span<uint8_t> rest(reinterpret_cast<uint8_t*>(streamed.data()), 4 * streamed.size());
  ASSERT_OK_AND_ASSIGN(const auto stream, reader.open_stream("n"));
  EXPECT_ERROR(stream->read(rest.first(3)), kInvalidArgument, "whole number");
  for (; !rest.empty(); rest.remove_prefix(std::min(rest.size(), 4 * piece))) {
    ASSERT_OK(stream->read(rest.subspan(0, 4 * piece)));
  }
  EXPECT_TRUE(streamed == expected);
  uint8_t more[4];
  EXPECT_ERROR(stream->read(more), kOutOfRange, "\"n\"", "0 bytes left");
}

TEST_F(SlicesTest, AnyBoxOfAnyTilingHasTheRightElements) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    Shape whole;
    for (int axis = 0; axis <= trial % 4; ++axis) whole.push_back(1 + draw_below(random, 5));
    SCOPED_TRACE(whole);
    const std::string prefix = "/m-" + std::to_string(trial);
    WriterOptions options;
    options.max_shard_bytes = 100;
    ASSERT_OK_AND_ASSIGN(CheckpointWriter writer, open_writer(options, prefix));
    for (const Box& box : random_tiling(whole, trial % 9, random)) {
      std::vector<int32_t> numbers = positions_of(box, whole);
      ASSERT_OK(writer.add(make_view("n", DType::kInt32, whole, numbers.data(), box)));
      ASSERT_OK(
          writer.add(make_view("s", DType::kString, whole, spelled_out(numbers).data(), box)));
    }
    ASSERT_OK(writer.finish());

    ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open(prefix));
    expect_stream(reader, whole, 1 + random() % 9);
    for (int i = 0; i < 6; ++i) {
      const Box box = i == 0 ? Box::whole(whole) : random_box(whole, random);
      expect_box(reader, whole, box);
      ASSERT_OK_AND_ASSIGN(const Tensor strings, reader.get_tensor("s", box));
      EXPECT_EQ(strings.to_vector<std::string>().value(), spelled_out(positions_of(box, whole)));
    }
  }
}

TEST_F(SlicesTest, SlicesLongerThanAChunkAreScatteredPieceByPiece) {
  const Shape whole = {1101, 1003};
  const std::vector<Box> boxes = {{{0, 0}, {1101, 1000}}, {{0, 1000}, {1101, 3}}};
  ASSERT_OK_AND_ASSIGN(CheckpointWriter writer, open_writer());
  for (const Box& box : boxes) {
    ASSERT_OK(
        writer.add(make_view("n", DType::kInt32, whole, positions_of(box, whole).data(), box)));
  }
  ASSERT_OK(writer.finish());
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
  ASSERT_GT(reader.describe("n")->bytes, internal::kChunkBytes);
  EXPECT_EQ(reader.describe("n")->slices, boxes);
  expect_box(reader, whole, {{5, 900}, {1090, 102}});
  expect_stream(reader, whole, 1'100'000);
}

TEST_F(SlicesTest, TensorFlowsPinwheelIsAssembled) {
  ASSERT_OK_AND_ASSIGN(const auto reader,
                       CheckpointReader::open(data_path("tensorflow/partitioned_two_axes/model")));
  const Box box = {{1, 0}, {2, 2}};
  EXPECT_EQ(reader.get_tensor("pinwheel", box)->to_vector<int32_t>().value(),
            positions_of(box, {3, 3}));
  EXPECT_EQ(reader.map_tensor("pinwheel")->to_vector<int32_t>().value(),
            positions_of(Box::whole({3, 3}), {3, 3}));
}

TEST_F(SlicesTest, ABoxNeedsAllOfTheSlicesThatItTouchesAndNoOthers) {
  std::string bytes = "abcdefgh";
  ASSERT_OK(write({make_view("w", DType::kUInt8, {8}, bytes.data(), Box{{0}, {4}}),
                   make_view("w", DType::kUInt8, {8}, bytes.data() + 4, Box{{4}, {4}})}));
  flip_byte(kData, 7);
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
  EXPECT_EQ(bytes_of(reader.get_tensor("w", {{1}, {3}})), "bcd");
  EXPECT_ERROR(reader.get_tensor("w", {{4}, {1}}), kDataLoss, "\"w\"", "offset 4");
}

}  // namespace
}  // namespace tfckpt::test
