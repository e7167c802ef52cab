// What a reader says about files that are damaged, foreign, failing or changing.

#include <cerrno>

#include "base/crc32c.h"
#include "bundle/bundle_testing.h"
#include "checkpoint/checkpoint.h"
#include "format/bundle/bundle_index.h"

namespace tfckpt::test {
namespace {

class DamageTest : public BundleTest {
 protected:
  void SetUp() override { ASSERT_OK(save()); }

  absl::Status save() {
    WriterOptions options;
    options.overwrite = true;
    return write({vector_view("a", DType::kFloat32, a_), vector_view("b", DType::kFloat32, b_),
                  make_view("s", DType::kString, {}, &text_)},
                 options);
  }

  void put_index(const std::vector<internal::IndexEntry>& entries) {
    fs_->put(kIndex, internal::encode_bundle_index(entries, 1).value());
  }

  // Runs `change` when a reader that has the index comes to open the data.
  void before_data_opens(int times, const std::function<void()>& change) {
    fs_->set_hook([=, changing = false](const FileOperation& op) mutable {
      if (op.kind == FileOperation::kOpen && op.path.find(".data-00000") != std::string::npos &&
          !changing && times-- > 0) {
        changing = true;
        change();
        changing = false;
      }
      return std::optional<Fault>();
    });
  }

  std::string a_ = random_bytes(400, 1);
  std::string b_ = random_bytes(400, 2);
  std::string text_ = "some text";
};

TEST_F(DamageTest, EveryWayOfReadingNoticesAFlippedByte) {
  flip_byte(kData, 500);
  flip_byte(kData, 810);
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
  std::string out(400, '\0');
  ASSERT_OK_AND_ASSIGN(const auto stream, reader.open_stream("b"));
  for (const absl::Status& status :
       {reader.get_tensor("b").status(), reader.get_tensor("b", {{0}, {1}}).status(),
        reader.verify("b"), reader.map_tensor("b").status(), reader.map_tensor("b").status(),
        reader.read_into(vector_view("b", DType::kFloat32, out)), stream->read(as_span(out)),
        stream->read({})}) {
    EXPECT_ERROR(status, kDataLoss, "\"b\"", kData, "offset 400, 400 bytes", "CRC32C");
  }
  EXPECT_ERROR(reader.get_tensor("s"), kDataLoss, "\"s\"", kData);
  EXPECT_ERROR(reader.verify("s"), kDataLoss, "\"s\"", kData);
  EXPECT_EQ(bytes_of(reader.get_tensor("a")), a_);
}

TEST_F(DamageTest, AShortShardGivesBothSizesAndKeepsItsIntactTensors) {
  fs_->put(kData, fs_->get(kData)->substr(0, 407));
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
  EXPECT_EQ(reader.tensors().size(), 3U);
  EXPECT_EQ(bytes_of(reader.get_tensor("a")), a_);
  EXPECT_ERROR(reader.get_tensor("b"), kDataLoss, "\"b\"", kData, "407 bytes", "814 are expected");
  EXPECT_ERROR(reader.open_stream("b"), kDataLoss, "truncated");
  EXPECT_ERROR(reader.map_tensor("b"), kDataLoss, "truncated");
  EXPECT_ERROR(internal::Checkpoint::of(reader).check_complete(), kDataLoss, kData);
}

TEST_F(DamageTest, AMissingShardIsLossAndItsLikelyNewNameIsOffered) {
  ASSERT_OK(write({}, {}, "/run/other"));
  std::string name = kData;
  for (const std::string next : {"m-1.data-00000-of-00001.crdownload",
                                 "m-1 (1).data-00000-of-00001", "old.data-00000-of-00001"}) {
    ASSERT_OK(fs_->rename(name, "/run/" + next));
    name = "/run/" + next;
    EXPECT_ERROR(open()->get_tensor("a"), kDataLoss, kData, "missing", "814 bytes", next);
  }
  fs_->erase(name);
  EXPECT_ERROR(open()->get_tensor("a"), kDataLoss, "together with the index");
}

TEST_F(DamageTest, ForeignFilesAreCalledWhatTheyAre) {
  const std::string pointer =
      "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 814\n";
  fs_->put(kData, pointer);
  EXPECT_ERROR(open()->get_tensor("a"), kDataLoss, kData, "Git LFS");
  fs_->put(kData, "<!DOCTYPE html><html>" + std::string(2000, ' '));
  EXPECT_ERROR(open()->get_tensor("a"), kDataLoss, kData, "HTML");
  fs_->put(kIndex, pointer);
  EXPECT_ERROR(open(), kDataLoss, kIndex, "Git LFS");
  fs_->put(kIndex, "");
  EXPECT_ERROR(open(), kDataLoss, kIndex);
}

TEST_F(DamageTest, AFailingDiskIsNeverTakenForDamage) {
  for (const int error : {EIO, EACCES}) {
    for (const FileOperation::Kind kind : {FileOperation::kOpen, FileOperation::kRead}) {
      fs_->fail_if([=](const FileOperation& op) { return op.kind == kind && op.path == kData; },
                   error);
      ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
      for (const std::string name : {"a", "s"}) {
        const absl::Status status = reader.get_tensor(name).status();
        EXPECT_FALSE(absl::IsDataLoss(status) || absl::IsNotFound(status)) << status;
        EXPECT_TRUE(is_error(status, status.code(), {kData, name + "\"", std::strerror(error)}));
      }
    }
  }
}

TEST_F(DamageTest, NothingIsAllocatedThatTheFilesCannotBack) {
  const Shape vast = {uint64_t{1} << 50};
  put_index({{"n", DType::kUInt8, &vast, nullptr, {0, uint64_t{1} << 50}},
             {"s", DType::kString, &vast, nullptr, {0, uint64_t{1} << 50}}});
  EXPECT_ERROR(open()->get_tensor("n"), kDataLoss, "814 bytes");
  EXPECT_ERROR(open()->get_tensor("s"), kDataLoss, "814 bytes");

  // Valid slices that all point at the same megabyte.
  const std::string data(1 << 20, 'x');
  const Shape repeated = {100, data.size()};
  std::vector<Box> rows(100);
  std::vector<internal::IndexEntry> entries;
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i] = {{i, 0}, {1, data.size()}};
    entries.push_back({"r",
                       DType::kUInt8,
                       &repeated,
                       &rows[i],
                       {0, data.size(), 0, internal::mask_crc(internal::crc32c(data))}});
  }
  put_index(entries);
  fs_->put(kData, data);
  EXPECT_ERROR(open()->get_tensor("r"), kDataLoss, "claim far more");
  EXPECT_EQ(bytes_of(open()->get_tensor("r", {{7, 0}, {2, 1}})), "xx");
}

TEST_F(DamageTest, ADtypeFromTheFutureIsListedButNotRead) {
  const Shape shape = {100};
  put_index({{"x",
              static_cast<DType>(77),
              &shape,
              nullptr,
              {0, 400, 0, internal::mask_crc(internal::crc32c(a_))}}});
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
  EXPECT_EQ(reader.describe("x")->shape, shape);
  EXPECT_OK(reader.verify("x"));
  EXPECT_ERROR(reader.get_tensor("x"), kUnimplemented, "\"x\"", "77");
}

TEST_F(DamageTest, ANameThatNeedsADamagedObjectGraphIsNotCalledAbsent) {
  const std::string original = data_path("tensorflow/object_adam/ckpt-1");
  fs_->put(kIndex, file_contents(original + ".index"));
  fs_->put(kData, file_contents(original + ".data-00000-of-00001"));
  ASSERT_OK(open()->get_tensor("net/layers/1/bias"));
  flip_byte(kData, fs_->get(kData)->size() - 1);
  EXPECT_ERROR(open()->get_tensor("net/layers/1/bias"), kDataLoss, "\"net/layers/1/bias\"",
               "object graph", kData);
  EXPECT_OK(open()->get_tensor("step"));
}

TEST_F(DamageTest, AnOpenReaderKeepsItsValuesThroughAnOverwrite) {
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
  const std::string before = std::exchange(a_, b_);
  ASSERT_OK(save());
  EXPECT_EQ(bytes_of(reader.get_tensor("a")), before);
}

TEST_F(DamageTest, OpeningDuringAnOverwriteGivesTheNewCheckpoint) {
  a_ = b_;
  before_data_opens(1, [&] { ASSERT_OK(save()); });
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open());
  EXPECT_EQ(bytes_of(reader.get_tensor("a")), b_);
}

TEST_F(DamageTest, LosingTheRaceToAPruneIsAbortedAndNotDamage) {
  before_data_opens(1, [&] { EXPECT_TRUE(fs_->erase(kIndex) && fs_->erase(kData)); });
  EXPECT_ERROR(open(), kAborted, kPrefix);
  EXPECT_EQ(fs_->open_handles(), 0);
}

TEST_F(DamageTest, ADirectoryLeadsToTheSuccessorOfAPrunedCheckpoint) {
  before_data_opens(1, [&] {
    ASSERT_OK(write({}, {}, "/run/m-2"));
    EXPECT_TRUE(fs_->erase(kIndex) && fs_->erase(kData));
  });
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open("/run"));
  EXPECT_EQ(reader.prefix(), "/run/m-2");
}

}  // namespace
}  // namespace tfckpt::test
