// V1 files that TensorFlow would not write. Those that it does are in tests/conformance.

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "checkpoint/windowed_stream.h"
#include "find/run_folder.h"
#include "format/bundle/slice_key.h"
#include "format/crafted.h"

namespace tfckpt::test {
namespace {

constexpr uint32_t kFloatField = 5;
constexpr uint32_t kIntField = 7;

struct V1Part {
  Box box;
  // The fields of its TensorProto.
  std::string elements;
};

// The entries of a file with the one tensor "w".
TableEntries v1_entries(DType dtype, const Shape& shape, const std::vector<V1Part>& parts) {
  TableEntries entries;
  std::string tensor =
      bytes_field(1, "w") + shape_field(2, shape) + number_field(3, static_cast<int>(dtype));
  for (const V1Part& part : parts) {
    tensor += slice_field(4, part.box);
    entries[internal::slice_key("w", part.box)] = bytes_field(2, bytes_field(3, part.elements));
  }
  entries[""] = bytes_field(1, bytes_field(1, tensor));
  return entries;
}

std::vector<float> counting(size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

std::string float_field(const std::vector<float>& values) {
  return bytes_field(kFloatField,
                     {reinterpret_cast<const char*>(values.data()), 4 * values.size()});
}

// Keeps nothing but the size of the largest piece, and how much came.
class MeasuringCopier final : public Copier {
 public:
  absl::Status read(uint64_t /*offset*/, absl::Span<uint8_t> /*out*/) override {
    return absl::UnimplementedError("write only");
  }
  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    EXPECT_EQ(offset, total);
    total += in.size();
    largest = std::max(largest, in.size());
    return absl::OkStatus();
  }

  size_t total = 0;
  size_t largest = 0;
};

class V1Test : public RunFolder {
 protected:
  absl::StatusOr<Tensor> read_w(const std::string& file) const {
    fs->put("/run/m", file);
    TFCKPT_ASSIGN_OR_RETURN(const CheckpointReader reader, open("/run/m"));
    return reader.get_tensor("w");
  }

  absl::StatusOr<Tensor> read_w(DType dtype, const Shape& shape,
                                const std::string& elements) const {
    return read_w(table_of(v1_entries(dtype, shape, {{Box::whole(shape), elements}})));
  }
};

TEST_F(V1Test, ShardsAreFoundByGlobStemFileMetaOrDirectory) {
  for (const std::string shard : {"00000", "00001", "00002"}) {
    fs->put("/run/m-5-" + shard + "-of-00003", fixture("v1_sharded/model-" + shard + "-of-00003"));
  }
  fs->put("/run/m-5.meta", "a graph");
  for (const char* path : {"/run/m-5-?????"
                           "-of-00003",
                           "/run/m-5-?????"
                           "-of-?????",
                           "/run/m-5", "/run/m-5-00001-of-00003", "/run/m-5.meta", "/run"}) {
    ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open(path));
    EXPECT_EQ(reader.tensors().size(), 6) << path;
    EXPECT_EQ(reader.format_version(), 1);
    EXPECT_EQ(reader.step().value(), 5);
  }
  fs->erase("/run/m-5-00001-of-00003");
  EXPECT_ERROR(open("/run"), kDataLoss, "/run/m-5-00001-of-00003 is missing");
  fs->put("/run/m-5-00000-of-00001", fixture("v1_single/model"));
  EXPECT_ERROR(open("/run/m-5"), kFailedPrecondition, "two checkpoints");
}

TEST_F(V1Test, TakesListsThatAreNotPackedOrComeInPieces) {
  const std::string elements =
      number_field(kIntField, -1) + bytes_field(99, "unknown") + bytes_field(kIntField, "\x02\x03");
  EXPECT_EQ(read_w(DType::kInt16, {3}, elements).value().to_vector<int16_t>().value(),
            (std::vector<int16_t>{-1, 2, 3}));
  EXPECT_EQ(read_w(DType::kFloat32, {2}, std::string("\x2D\0\0\x80\x3F", 5) + float_field({2}))
                .value()
                .to_vector<float>()
                .value(),
            (std::vector<float>{1, 2}));
}

TEST_F(V1Test, RefusesElementsThatDoNotFillTheShape) {
  EXPECT_ERROR(read_w(DType::kFloat32, {3}, float_field({1, 2})), kDataLoss, "\"w\"", "/run/m",
               "2 elements");
  EXPECT_ERROR(read_w(DType::kFloat32, {1}, float_field({1, 2})), kDataLoss, "more than");
  EXPECT_ERROR(read_w(DType::kFloat32, {1}, bytes_field(kFloatField, "12345")), kDataLoss);
  EXPECT_ERROR(read_w(DType::kString, {1}, bytes_field(8, "a") + bytes_field(8, "b")), kDataLoss,
               "more than");
  EXPECT_ERROR(read_w(DType::kInt32, {1}, bytes_field(kIntField, "\x80")), kDataLoss, "malformed");
  EXPECT_ERROR(read_w(DType::kInt32, {1}, "\x3A\x7F"), kDataLoss, "malformed");
  EXPECT_ERROR(read_w(DType::kUInt64, {1}, ""), kUnimplemented, "uint64");
}

TEST_F(V1Test, AllocatesNothingForAShapeThatTheFileCannotBack) {
  for (const DType dtype : {DType::kFloat32, DType::kInt64, DType::kString}) {
    EXPECT_ERROR(read_w(dtype, {int64_t{1} << 50}, ""), kDataLoss, "\"w\"", "too short");
  }
}

TEST_F(V1Test, RefusesSlicesThatOverlapAreMissingOrLeaveAGap) {
  const V1Part low = {{{0}, {2}}, float_field({0, 1})};
  const V1Part high = {{{2}, {2}}, float_field({2, 3})};
  EXPECT_ERROR(read_w(table_of(v1_entries(DType::kFloat32, {4}, {low, low}))), kDataLoss,
               "overlap");
  EXPECT_ERROR(read_w(table_of(v1_entries(DType::kFloat32, {5}, {low, high}))), kDataLoss,
               "4 of the 5");
  EXPECT_OK(open("/run/m")->get_tensor("w", {{1}, {3}}));
  TableEntries entries = v1_entries(DType::kFloat32, {4}, {low, high});
  entries.erase(internal::slice_key("w", low.box));
  EXPECT_ERROR(read_w(table_of(entries)), kDataLoss, "[0:2]", "not stored");
}

TEST_F(V1Test, StreamsALargeTensorAndNoticesDamageAnywhereInIt) {
  const std::vector<float> values = counting(500'000);
  const Shape shape = {values.size()};
  const std::string file =
      table_of(v1_entries(DType::kFloat32, shape, {{Box::whole(shape), float_field(values)}}));
  EXPECT_TRUE(read_w(file).value().to_vector<float>().value() == values);

  const auto copier = std::make_shared<MeasuringCopier>();
  TensorView view;
  view.name = "w";
  view.dtype = DType::kFloat32;
  view.shape = shape;
  view.copier = copier;
  EXPECT_OK(open("/run/m")->read_into(view));
  EXPECT_EQ(copier->total, 4 * values.size());
  EXPECT_LE(copier->largest, 256 << 10);

  // From the start of its entry, and from the end of its block's trailer.
  const size_t start = file.find(internal::slice_key("w", Box::whole(shape))) - 5;
  const size_t end = file.rfind(std::string("\0\0\0\0\1\0\0\0\0\xC0\xF2\xA1\xB0", 13));
  for (size_t i = 0; i < 30; ++i) {
    for (const size_t at : {start + i, end - 1 - i}) {
      std::string damaged = file;
      damaged[at] = static_cast<char>(damaged[at] ^ 0x41);
      EXPECT_ERROR(read_w(damaged), kDataLoss, "\"w\"", "checksum") << at;
    }
  }
}

TEST_F(V1Test, AStreamGivesTheSameBytesThroughAnyWindow) {
  const Shape shape = {3, 4, 5};
  const std::vector<float> values = counting(60);
  ASSERT_OK(read_w(DType::kFloat32, shape, float_field(values)));
  const CheckpointReader reader = open("/run/m").value();
  for (const int window : {0, 1, 4, 12, 20, 44, 80, 100, 170, 1000}) {
    const auto stream = window == 0
                            ? reader.open_stream("w").value()
                            : internal::open_windowed_stream(internal::Checkpoint::of(reader), 0,
                                                             static_cast<uint64_t>(window), {});
    std::vector<float> found(60);
    for (size_t at = 0; at < 60; at += 6)
      ASSERT_OK(stream->read({reinterpret_cast<uint8_t*>(&found[at]), 24}));
    EXPECT_EQ(found, values) << window;
  }
}

}  // namespace
}  // namespace tfckpt::test
