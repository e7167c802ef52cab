// Every writer, on a file system that takes writes only from front to back.

#include <algorithm>
#include <numeric>

#include "io/chunks.h"
#include "io/files.h"
#include "io/output_file.h"
#include "publish/npz_writer.h"
#include "support/random_bytes.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::internal {
namespace {

class InOrderTest : public ::testing::Test {
 protected:
  static std::shared_ptr<test::SimulatedFileSystem> make_file_system() {
    test::FileSystemFeatures features;
    features.writes_in_any_order = false;
    return std::make_shared<test::SimulatedFileSystem>(features);
  }

  InOrderTest() {
    reading_.file_system = writing_.file_system = fs_;
    variables_.add("bytes", reinterpret_cast<uint8_t*>(bytes_.data()), {bytes_.size()});
  }

  void expect_bytes_in(const std::string& path, const std::string& name = "bytes") {
    ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open(path, reading_));
    ASSERT_OK_AND_ASSIGN(const Tensor tensor, reader.get_tensor(name));
    EXPECT_TRUE(test::as_text(tensor.bytes()) == bytes_);
  }

  std::shared_ptr<test::SimulatedFileSystem> fs_ = make_file_system();
  ReaderOptions reading_;
  WriterOptions writing_;
  std::string bytes_ = test::random_bytes(2 * kChunkBytes + 5);
  Variables variables_;
};

TEST_F(InOrderTest, TheSimulationRefusesAWriteOutOfOrder) {
  ASSERT_OK_AND_ASSIGN(const auto file, fs_->create("/f"));
  ASSERT_OK(write_fully(*file, 0, test::as_span(bytes_).first(2)));
  for (const uint64_t offset : {1U, 3U}) {
    EXPECT_ERROR(write_fully(*file, offset, test::as_span(bytes_)), kUnavailable, "Illegal seek");
  }
}

TEST_F(InOrderTest, ASaverWritesInEveryMode) {
  std::vector<float> frozen(3);
  std::vector<std::string> strings = {bytes_.substr(0, kChunkBytes + 1)};
  variables_.add("frozen", frozen).mark_frozen("frozen").add("strings", strings);
  SaverOptions options;
  options.file_system = fs_;
  options.write_meta_graph = true;
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables_, "/run/m", options));
  ASSERT_OK(saver.save(1));
  ASSERT_OK(saver.save_async(2));
  ASSERT_OK(saver.save_overlapped(3));
  ASSERT_OK(saver.wait());
  for (const char* prefix : {"/run/m-1", "/run/m-2", "/run/m-3"}) expect_bytes_in(prefix);
}

TEST_F(InOrderTest, AWideColumnMajorTensorGoesByRows) {
  constexpr int64_t kRows = 16;
  constexpr int64_t kColumns = 1 << 17;
  std::vector<int64_t> columns(kRows * kColumns);
  std::iota(columns.begin(), columns.end(), 0);
  ASSERT_OK_AND_ASSIGN(
      const TensorView view,
      strided_view("wide", {DType::kInt64, {kRows, kColumns}, {1, kRows}, columns.data()}));
  ASSERT_OK_AND_ASSIGN(auto writer, CheckpointWriter::open("/wide", writing_));
  ASSERT_OK(writer.add(view));
  ASSERT_OK(writer.finish());

  ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open("/wide", reading_));
  ASSERT_OK_AND_ASSIGN(const Tensor tensor, reader.get_tensor("wide"));
  ASSERT_OK_AND_ASSIGN(const auto rows, tensor.values<int64_t>());
  int64_t i = 0;
  EXPECT_TRUE(std::all_of(rows.begin(), rows.end(), [&](int64_t value) {
    const int64_t at = i++;
    return value == at % kColumns * kRows + at / kColumns;
  }));
}

TEST_F(InOrderTest, ADataFileIsToldItsWholeSizeBeforeTheFirstWrite) {
  std::vector<std::string> strings = {bytes_};
  variables_.add("strings", strings);
  std::optional<size_t> size_at_first_write;
  fs_->set_hook([&](const test::FileOperation& operation) {
    if (operation.kind == test::FileOperation::kWrite && !size_at_first_write &&
        operation.path.find(".data") != std::string::npos) {
      size_at_first_write = fs_->get(operation.path)->size();
    }
    return std::nullopt;
  });
  writing_.alignment = 4096;
  ASSERT_OK_AND_ASSIGN(auto writer, CheckpointWriter::open("/c", writing_));
  ASSERT_OK(writer.add(variables_));
  ASSERT_OK(writer.finish());
  EXPECT_EQ(size_at_first_write, fs_->get("/c.data-00000-of-00001").value().size());
}

TEST_F(InOrderTest, AStreamedTensorAndASavedModelAreWritten) {
  ASSERT_OK_AND_ASSIGN(auto writer, CheckpointWriter::open("/c", writing_));
  size_t given = 0;
  ASSERT_OK(writer.add_streamed("bytes", DType::kUInt8, {bytes_.size()}, [&](auto out) {
    given += bytes_.copy(reinterpret_cast<char*>(out.data()), out.size(), given);
    return absl::OkStatus();
  }));
  ASSERT_OK(writer.finish());
  expect_bytes_in("/c");

  SavedModelOptions options;
  options.file_system = fs_;
  ASSERT_OK(export_saved_model(variables_, "/model", options));
  expect_bytes_in("/model");
}

TEST_F(InOrderTest, AnNpzHasEachMembersSizesAfterItsContent) {
  bytes_.resize(kStepBytes + 1);
  const auto open = [&]() -> absl::StatusOr<Stream> {
    return make_stream(bytes_.size(), [&, given = size_t{0}](MutableBytes out) mutable {
      given += bytes_.copy(reinterpret_cast<char*>(out.data()), out.size(), given);
      return absl::OkStatus();
    });
  };
  const auto member = [&](const std::string& name) {
    return LazyTensor{name, DType::kUInt8, {bytes_.size()}, bytes_.size(), 0, {}, open, {}};
  };
  const std::string like_a_header = "PK\1\2" + std::string(60, 'a');
  for (const bool compress : {false, true}) {
    ASSERT_OK_AND_ASSIGN(const auto out, OutputFile::create(*fs_, "/a.npz", true));
    ASSERT_OK(write_npz({member("bytes"), member(like_a_header)}, compress, *out));
    ASSERT_OK(out->commit());
    expect_bytes_in("/a.npz");
    expect_bytes_in("/a.npz", like_a_header);
    EXPECT_NE(fs_->get("/a.npz")->at(6) & 8, 0);
  }
}

TEST_F(InOrderTest, EventsAreAppended) {
  SummaryWriterOptions options;
  options.file_system = fs_;
  ASSERT_OK_AND_ASSIGN(auto writer, SummaryWriter::open("/logs", options));
  for (const int step : {1, 2}) {
    ASSERT_OK(writer.scalar("loss", 0.5, step));
    ASSERT_OK(writer.flush());
  }
  ASSERT_OK(writer.close());
  ASSERT_OK_AND_ASSIGN(auto reader, EventReader::open("/logs", {fs_}));
  std::vector<int64_t> steps;
  while (const auto event = reader.next().value()) steps.push_back(event->step);
  EXPECT_EQ(steps, (std::vector<int64_t>{0, 1, 2}));
}

}  // namespace
}  // namespace tfckpt::internal
