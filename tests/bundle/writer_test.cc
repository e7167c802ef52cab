#include <cerrno>
#include <stdexcept>
#include <tuple>

#include "bundle/bundle_testing.h"
#include "checkpoint/v2/v2_checkpoint.h"
#include "io/chunks.h"

namespace tfckpt::test {
namespace {

using WriterTest = BundleTest;
using internal::kChunkBytes;

// Adds the tensors and slices of a one-shard bundle in the order of their bytes.
absl::Status add_as_stored(const std::string& prefix, CheckpointWriter& writer) {
  TFCKPT_ASSIGN_OR_RETURN(const auto from,
                          internal::V2Checkpoint::open(*posix_file_system(), prefix));
  std::vector<std::tuple<uint64_t, uint64_t, size_t, const Box*>> pieces;
  for (size_t i = 0; i < from->tensor_count(); ++i) {
    const internal::Placement& whole = from->index().placement(i);
    if (from->index().slices(i).empty()) pieces.emplace_back(whole.offset, whole.size, i, nullptr);
    for (const internal::StoredSlice& slice : from->index().slices(i)) {
      pieces.emplace_back(slice.placement.offset, slice.placement.size, i, &slice.box);
    }
  }
  std::sort(pieces.begin(), pieces.end());
  for (const auto& [offset, size, i, box] : pieces) {
    const std::optional<Box> part = box ? std::optional(*box) : std::nullopt;
    TFCKPT_ASSIGN_OR_RETURN(const Tensor tensor, from->read_tensor(i, part, {}));
    const void* data = tensor.bytes().data();
    if (holds_strings(tensor.dtype())) data = tensor.values<std::string>()->data();
    TFCKPT_RETURN_IF_ERROR(writer.add(make_view(std::string(from->name(i)), tensor.dtype(),
                                                from->shape(i), const_cast<void*>(data), part)));
  }
  return absl::OkStatus();
}

TEST_F(WriterTest, FilesEqualTensorFlowsByteForByte) {
  for (const std::string name :
       {"basic/model", "dtypes/model", "scalars_empty/model", "strings/model", "odd_names/model",
        "index_blocks/model", "aligned/model", "partitioned_one_axis/model",
        "partitioned_uneven/model", "object_adam/ckpt-1", "object_keras/ckpt-1",
        "object_iterator/ckpt-1", "saved_model/variables/variables", "tf1_14_v2/model.ckpt-42"}) {
    SCOPED_TRACE(name);
    const std::string original = data_path("tensorflow/" + name);
    WriterOptions options;
    options.alignment = name == "aligned/model" ? 64 : 1;
    ASSERT_OK_AND_ASSIGN(CheckpointWriter writer, open_writer(options, "/" + name));
    ASSERT_OK(add_as_stored(original, writer));
    ASSERT_OK(writer.finish());
    for (const std::string ending : {".index", ".data-00000-of-00001"}) {
      EXPECT_TRUE(fs_->get(std::string("/").append(name).append(ending)) ==
                  file_contents(original + ending))
          << ending;
    }
  }
}

TEST_F(WriterTest, ACopierIsAskedForWholeElementsOnceEvenWhenChunksCutThem) {
  std::string odd = "abc";
  std::string bytes = random_bytes(3 * kChunkBytes);
  for (const size_t preferred_bytes : {size_t{0}, kChunkBytes}) {
    TensorView view = vector_view("z", DType::kComplex128, bytes);
    const auto copier = CheckedCopier::attach(view, preferred_bytes);
    WriterOptions options;
    options.overwrite = true;
    ASSERT_OK(write({vector_view("odd", DType::kUInt8, odd), view}, options));
    EXPECT_EQ(copier->bytes, bytes.size());
    EXPECT_EQ(copier->calls < 10, preferred_bytes != 0) << copier->calls;

    std::string restored(bytes.size(), '\0');
    view = vector_view("z", DType::kComplex128, restored);
    const auto receiver = CheckedCopier::attach(view, preferred_bytes);
    ASSERT_OK(open()->read_into(view));
    EXPECT_TRUE(restored == bytes);
    EXPECT_EQ(receiver->bytes, bytes.size());
    EXPECT_EQ(receiver->calls < 10, preferred_bytes != 0) << receiver->calls;
  }
}

TEST_F(WriterTest, ATensorThatChangesDuringTheSaveStillVerifies) {
  std::string bytes = random_bytes(3 * kChunkBytes);
  const std::string before = bytes;
  fs_->set_hook([&](const FileOperation& op) {
    if (op.kind == FileOperation::kWrite) std::memset(bytes.data(), int(op.number), bytes.size());
    return std::optional<Fault>();
  });
  WriterOptions options;
  options.transfer.max_threads = 1;
  ASSERT_OK(write({vector_view("w", DType::kFloat32, bytes)}, options));
  ASSERT_OK_AND_ASSIGN(const Tensor stored, open()->get_tensor("w"));
  EXPECT_TRUE(as_text(stored.bytes()) != before && as_text(stored.bytes()) != bytes);
}

TEST_F(WriterTest, StringsOfAnySizeLieBetweenAlignedTensors) {
  std::vector<std::string> strings = {random_bytes(kChunkBytes + 9), "", "tail"};
  std::string note = "short";
  std::vector<double> numbers = {1, 2, 3};
  Variables variables;
  variables.add("a", note).add("b", strings).add("c", numbers).add("d", note);
  WriterOptions options;
  options.alignment = 64;
  ASSERT_OK_AND_ASSIGN(CheckpointWriter writer, open_writer(options));
  ASSERT_OK(writer.add(variables));
  ASSERT_OK(writer.finish());
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
  EXPECT_TRUE(reader.get_tensor("b")->to_vector<std::string>().value() == strings);
  EXPECT_EQ(reader.map_tensor("c")->to_vector<double>().value(), numbers);
  EXPECT_EQ(reader.get_tensor("d")->to_vector<std::string>()->at(0), note);
  EXPECT_EQ(fs_->get(kData)->size() % 64, 0U);
}

TEST_F(WriterTest, StreamsATensorInBoundedPieces) {
  const std::string bytes = random_bytes(4 * kChunkBytes + 24);
  size_t done = 0;
  std::vector<uint64_t> reports;
  WriterOptions options;
  options.transfer.progress = [&](uint64_t now, uint64_t) { reports.push_back(now); };
  ASSERT_OK_AND_ASSIGN(CheckpointWriter writer, open_writer(options));
  ASSERT_OK(writer.add_streamed("w", DType::kFloat64, {bytes.size() / 8}, [&](auto out) {
    EXPECT_LT(out.size(), bytes.size());
    EXPECT_EQ(out.size() % 8, 0U);
    done += bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), done);
    return absl::OkStatus();
  }));
  ASSERT_OK(writer.finish());
  EXPECT_TRUE(bytes_of(open()->get_tensor("w")) == bytes);
  EXPECT_GT(reports.size(), 2U);
  EXPECT_EQ(reports.back(), bytes.size());
}

TEST_F(WriterTest, StartsAnotherShardRatherThanPassTheLimit) {
  std::vector<std::string> bytes = {random_bytes(150), random_bytes(60), random_bytes(40), "x"};
  Variables variables;
  for (size_t i = 0; i < bytes.size(); ++i) {
    variables.add(std::to_string(i), bytes[i].data(), {bytes[i].size()});
  }
  WriterOptions options;
  options.max_shard_bytes = 100;
  ASSERT_OK_AND_ASSIGN(CheckpointWriter writer, open_writer(options));
  ASSERT_OK(writer.add(variables));
  ASSERT_OK(writer.finish());
  EXPECT_EQ(fs_->get("/run/m-1.data-00000-of-00003"), bytes[0]);
  EXPECT_EQ(fs_->get("/run/m-1.data-00001-of-00003"), bytes[1] + bytes[2]);
  EXPECT_EQ(bytes_of(open()->get_tensor("3")), "x");
}

TEST_F(WriterTest, ReplacesACheckpointOnlyWhenAsked) {
  std::string bytes = "old";
  ASSERT_OK_AND_ASSIGN(CheckpointWriter overtaken, open_writer());
  ASSERT_OK(write({vector_view("w", DType::kUInt8, bytes)}));
  EXPECT_ERROR(overtaken.finish(), kAlreadyExists, kPrefix);
  EXPECT_ERROR(open_writer(), kAlreadyExists, kPrefix);
  EXPECT_EQ(bytes_of(open()->get_tensor("w")), "old");
  bytes = "new";
  WriterOptions options;
  options.overwrite = true;
  ASSERT_OK(write({vector_view("w", DType::kUInt8, bytes)}, options));
  EXPECT_EQ(bytes_of(open()->get_tensor("w")), "new");
  EXPECT_EQ(fs_->get(kData), std::nullopt);
}

TEST_F(WriterTest, AnEmptyCheckpointIsValidAndDurable) {
  ASSERT_OK(write({}));
  for (const SimulatedDisk& disk : fs_->disk().power_cut_outcomes()) {
    fs_ = std::make_shared<SimulatedFileSystem>(FileSystemFeatures(), disk);
    ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
    EXPECT_ERROR(reader.get_tensor("w"), kNotFound, "is empty");
  }
}

TEST_F(WriterTest, AMistakeIsNamedAndStaysAndLeavesNothing) {
  std::string bytes = "abcd";
  const TensorView whole = vector_view("w", DType::kUInt8, bytes);
  const TensorView half = make_view("w", DType::kUInt8, {4}, bytes.data(), Box{{0}, {2}});
  TensorView failing = whole;
  CheckedCopier::attach(failing)->result = absl::InternalError("the device fell over");
  EXPECT_ERROR(write({whole, half}), kInvalidArgument, "\"w\"", "twice");
  EXPECT_ERROR(write({half}), kInvalidArgument, "\"w\"");
  EXPECT_ERROR(write({make_view("", DType::kUInt8, {4}, bytes.data())}), kInvalidArgument, "name");
  EXPECT_ERROR(write({failing}), kInternal, "\"w\"", "fell over");
  EXPECT_ERROR(write({}, {}, "/run/"), kInvalidArgument, "/run/");
  EXPECT_ERROR(write({}, {}, kIndex), kInvalidArgument, "prefix");
  WriterOptions options;
  options.alignment = 0;
  EXPECT_ERROR(write({}, options), kInvalidArgument, "alignment");

  ASSERT_OK_AND_ASSIGN(CheckpointWriter writer, open_writer());
  ASSERT_OK(writer.add(whole));
  EXPECT_ERROR(writer.add(whole), kInvalidArgument, "twice");
  EXPECT_ERROR(writer.finish(), kInvalidArgument, "twice");
  EXPECT_EQ(fs_->names("/run"), std::vector<std::string>());
}

TEST_F(WriterTest, AnExceptionPassesThroughAndEndsTheWriter) {
  {
    ASSERT_OK_AND_ASSIGN(CheckpointWriter writer, open_writer());
    const auto produce = [](absl::Span<uint8_t>) -> absl::Status { throw std::range_error("x"); };
    EXPECT_THROW(writer.add_streamed("w", DType::kInt8, {9}, produce).IgnoreError(),
                 std::range_error);
    EXPECT_ERROR(writer.finish(), kAborted, "exception");
  }
  EXPECT_EQ(fs_->names("/run"), std::vector<std::string>());
}

TEST_F(WriterTest, AFullDiskAtAnyWriteLeavesNothing) {
  std::string bytes = random_bytes(kChunkBytes + 5000);
  for (int fatal = 0;; ++fatal) {
    std::atomic<int> seen{0};
    fs_->fail_if(
        [&](const FileOperation& op) {
          return op.changes_disk() && op.kind <= FileOperation::kSync && seen++ == fatal;
        },
        ENOSPC);
    const absl::Status status = write({vector_view("w", DType::kUInt8, bytes)});
    fs_->clear_faults();
    if (seen <= fatal) break;
    EXPECT_ERROR(status, kResourceExhausted, "No space", kPrefix);
    ASSERT_EQ(fs_->names("/run"), std::vector<std::string>()) << fatal;
  }
  EXPECT_TRUE(bytes_of(open()->get_tensor("w")) == bytes);
}

}  // namespace
}  // namespace tfckpt::test
