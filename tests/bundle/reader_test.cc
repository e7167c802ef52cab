#include <thread>

#include "base/crc32c.h"
#include "bundle/bundle_testing.h"
#include "checkpoint/checkpoint.h"
#include "format/bundle/bundle_fields.h"
#include "format/bundle/bundle_index.h"
#include "format/table/table.h"

namespace tfckpt::test {
namespace {

using ReaderTest = BundleTest;

TEST_F(ReaderTest, ListsAndReadsWhatTensorFlowWrote) {
  const std::string prefix = data_path("tensorflow/basic/model");
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(prefix + ".index"));
  EXPECT_EQ(reader.prefix(), prefix);
  EXPECT_EQ(reader.format_version(), 2);
  EXPECT_EQ(reader.step().value(), 7);
  EXPECT_EQ(reader.debug_string() + "\n# Total number of params: 11\n",
            file_contents(data_path("tensorflow/basic/inspect_default.txt")));
  EXPECT_EQ(reader.get_variable_to_shape_map().at("weights"), Shape({2, 3}));
  EXPECT_EQ(reader.get_variable_to_dtype_map().at("label"), DType::kString);
  EXPECT_EQ(reader.describe("weights:0")->bytes, 24U);
  EXPECT_EQ(reader.tensors().back().name, "weights");
  EXPECT_EQ(list_variables(prefix)->front(), std::pair(std::string("bias"), Shape{3}));
  EXPECT_EQ(load_variable(prefix, "bias:0")->to_vector<float>().value(),
            (std::vector<float>{0.5, -1.25, 3}));
  std::string label;
  ASSERT_OK(reader.read_into("label", absl::MakeSpan(&label, 1)));
  EXPECT_EQ(label, "hello");
}

TEST_F(ReaderTest, EveryKindOfBundleVerifies) {
  for (const std::string name :
       {"index_snappy/model", "multi_shard/model", "multi_shard_empty/model",
        "partitioned_two_axes/model", "partitioned_multi_shard/model", "object_max_shard_size/ckpt",
        "tf1_1_v2/model.ckpt-42"}) {
    ASSERT_OK_AND_ASSIGN(const auto reader,
                         CheckpointReader::open(data_path("tensorflow/" + name)));
    EXPECT_OK(internal::Checkpoint::of(reader).check_complete());
    ASSERT_FALSE(reader.tensors().empty());
    for (const StoredTensor& tensor : reader.tensors()) {
      EXPECT_OK(reader.verify(tensor.name));
      EXPECT_OK(reader.get_tensor(tensor.name));
    }
  }
}

TEST_F(ReaderTest, AMismatchedBufferIsRefusedUntouched) {
  ASSERT_OK_AND_ASSIGN(const auto reader,
                       CheckpointReader::open(data_path("tensorflow/basic/model")));
  std::vector<float> floats(5, 9);
  std::vector<int32_t> ints(6, 9);
  EXPECT_ERROR(reader.read_into("weights", absl::MakeSpan(floats)), kInvalidArgument, "\"weights\"",
               "basic/model", "float32 [2, 3]", "5 of float32");
  EXPECT_ERROR(reader.read_into("weights", absl::MakeSpan(ints)), kInvalidArgument, "6 of int32");
  EXPECT_ERROR(reader.read_into(make_view("bias", DType::kFloat32, {3, 1}, floats.data())),
               kInvalidArgument, "float32 [3]", "float32 [3, 1]");
  TensorView constant = make_view("bias", DType::kFloat32, {3}, floats.data());
  constant.read_only = true;
  EXPECT_ERROR(reader.read_into(constant), kInvalidArgument, "read-only");
  EXPECT_ERROR(reader.get_tensor("weights", {{1, 0}, {2, 3}}), kInvalidArgument, "[1:3, 0:3]");
  EXPECT_EQ(floats, std::vector<float>(5, 9));
  EXPECT_EQ(ints, std::vector<int32_t>(6, 9));
}

TEST_F(ReaderTest, NamesAreTriedAsTypedFirstAndMissesGetTheNearOnes) {
  std::vector<std::string> names = {"w",
                                    "w:0",
                                    "net/bias/.ATTRIBUTES/VARIABLE_VALUE",
                                    "encoder/layer_1/kernel",
                                    "encoder/layer_10/kernel",
                                    "encoder/layer_1/kernel/Adam"};
  std::vector<TensorView> views;
  views.reserve(names.size());
  for (std::string& name : names) views.push_back(vector_view(name, DType::kUInt8, name));
  ASSERT_OK(write(views));
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
  EXPECT_EQ(bytes_of(reader.get_tensor("w:0")), "w:0");
  EXPECT_EQ(bytes_of(reader.get_tensor("net/bias:0")), names[2]);
  EXPECT_FALSE(reader.has_tensor("") || reader.has_tensor(":0") || reader.has_tensor("w:1"));

  for (const char* typed :
       {"encoder/layer_1/kernle", "Encoder.layer.1.kernel", "layer_1/kernel",
        "model/encoder/layer_1/kernel", "encoder/layer_1", "encodr/laye_1/kernel"}) {
    EXPECT_ERROR(reader.get_tensor(typed), kNotFound, kPrefix, typed,
                 "did you mean \"encoder/layer_1/kernel\"");
  }
  EXPECT_ERROR(reader.get_tensor("net/bais"), kNotFound, "did you mean \"net/bias/.ATTRIBUTES");
  EXPECT_ERROR(reader.get_tensor("unrelated"), kNotFound, "which has \"encoder", "and 1 more");
}

TEST_F(ReaderTest, TheStepIsTheTensorElseTheSuffixUnlessThatCountsSaves) {
  int32_t step = 40;
  ASSERT_OK(write({make_view("global_step", DType::kInt32, {}, &step)}, {}, "/a/m-1"));
  ASSERT_OK(write({make_view("global_step", DType::kFloat32, {}, &step)}, {}, "/b/m-2"));
  ASSERT_OK(write({}, {}, "/c/m"));
  EXPECT_EQ(open("/a/m-1")->step().value(), 40);
  EXPECT_EQ(open("/b/m-2")->step().value(), 2);
  EXPECT_EQ(open("/c/m")->step().value(), std::nullopt);
  EXPECT_EQ(CheckpointReader::open(data_path("tensorflow/object_keras"))->step().value(),
            std::nullopt);
}

TEST_F(ReaderTest, BigEndianElementsAreSwappedAfterTheChecksum) {
  namespace wire = internal::wire;
  const std::string data("\x3F\x80\0\0\x40\0\0\0\x40\x40\0\0\x40\x80\0\0", 16);
  const Shape shape = {2};
  const internal::IndexEntry entry{"z",
                                   DType::kComplex64,
                                   &shape,
                                   nullptr,
                                   {0, 16, 0, internal::mask_crc(internal::crc32c(data))}};
  internal::TableWriter table;
  ASSERT_OK(internal::visit_table(internal::encode_bundle_index({entry}, 1).value(),
                                  [&](std::string_view key, std::string_view stored) {
                                    std::string value(stored);
                                    if (key.empty()) {
                                      wire::put_number(value, internal::bundle_field::kEndianness,
                                                       1);
                                    }
                                    table.add(key, value);
                                    return absl::OkStatus();
                                  }));
  fs_->put(kIndex, std::move(table).finish());
  fs_->put(kData, data);

  using Complex = std::vector<std::complex<float>>;
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
  EXPECT_EQ(reader.get_tensor("z")->to_vector<std::complex<float>>().value(),
            (Complex{{1, 2}, {3, 4}}));
  EXPECT_EQ(reader.get_tensor("z", {{1}, {1}})->to_vector<std::complex<float>>()->at(0),
            std::complex<float>(3, 4));
  std::string streamed(16, '\0');
  ASSERT_OK(reader.open_stream("z").value()->read(as_span(streamed)));
  EXPECT_EQ(streamed, bytes_of(reader.get_tensor("z")));
  EXPECT_EQ(streamed, bytes_of(reader.map_tensor("z")));
}

TEST_F(ReaderTest, AMappedTensorIsTheFileItselfAndOutlivesTheReader) {
  const TempDir dir;
  std::string odd = "x";
  std::string bytes = random_bytes(8000);
  for (const size_t alignment : {size_t{1}, size_t{64}}) {
    WriterOptions options;
    options.alignment = alignment;
    ASSERT_OK_AND_ASSIGN(auto writer,
                         CheckpointWriter::open(dir / std::to_string(alignment), options));
    ASSERT_OK(writer.add(vector_view("odd", DType::kUInt8, odd)));
    ASSERT_OK(writer.add(make_view("text", DType::kString, {}, &odd)));
    ASSERT_OK(writer.add(vector_view("w", DType::kFloat32, bytes)));
    ASSERT_OK(writer.finish());
  }
  ASSERT_OK_AND_ASSIGN(const Tensor copied, CheckpointReader::open(dir / "1")->map_tensor("w"));
  EXPECT_TRUE(as_text(copied.bytes()) == bytes);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copied.bytes().data()) % Tensor::kAlignment, 0U);
  Tensor mapped;
  {
    ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(dir / "64"));
    EXPECT_EQ(reader.map_tensor("text")->to_vector<std::string>()->at(0), odd);
    ASSERT_OK_AND_ASSIGN(mapped, reader.map_tensor("w"));
    EXPECT_EQ(reader.map_tensor("w")->bytes().data(), mapped.bytes().data());
    EXPECT_EQ(reader.map_tensor("odd")->bytes().data() + 128, mapped.bytes().data());
  }
  EXPECT_TRUE(as_text(mapped.bytes()) == bytes);
}

TEST_F(ReaderTest, ThreadsShareAReaderThatKeepsItsFileSystem) {
  std::string bytes = random_bytes(300'000);
  ASSERT_OK(write({vector_view("w", DType::kFloat32, bytes)}));
  int reports = 0;
  ReaderOptions options;
  options.transfer.progress = [&](uint64_t, uint64_t) { ++reports; };
  options.file_system = std::move(fs_);
  const std::weak_ptr<FileSystem> fs = options.file_system;
  ASSERT_OK_AND_ASSIGN(const auto reader,
                       CheckpointReader::open(kPrefix, std::exchange(options, {})));
  EXPECT_FALSE(fs.expired());
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      EXPECT_TRUE(bytes_of(reader.get_tensor("w")) == bytes);
      EXPECT_TRUE(bytes_of(reader.map_tensor("w")) == bytes);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_GE(reports, 5);
}

}  // namespace
}  // namespace tfckpt::test
