#include <cerrno>

#include "bundle/bundle_testing.h"
#include "tfckpt/saver.h"

namespace tfckpt::test {
namespace {

class ListedViews final : public Source {
 public:
  explicit ListedViews(const std::vector<TensorView>& views) : views_(views) {}
  absl::Status list(std::vector<TensorView>& views) override {
    views.insert(views.end(), views_.begin(), views_.end());
    return absl::OkStatus();
  }

 private:
  const std::vector<TensorView>& views_;
};

class FrozenTest : public BundleTest {
 protected:
  FrozenTest() {
    views_ = {vector_view("head", DType::kFloat32, head_),
              vector_view("base", DType::kFloat32, base_),
              vector_view("device", DType::kFloat64, device_),
              make_view("vocabulary", DType::kString, {}, &vocabulary_),
              make_view("none", DType::kFloat32, {0}, nullptr),
              make_view("cut", DType::kUInt8, {8}, cut_.data(), Box{{0}, {4}}),
              make_view("cut", DType::kUInt8, {8}, cut_.data() + 4, Box{{4}, {4}})};
    copier_ = CheckedCopier::attach(views_[2]);
    for (size_t i = 1; i < views_.size(); ++i) views_[i].frozen = true;
    options_.alignment = 16;
    variables_.add(std::make_shared<ListedViews>(views_));
  }

  // Saves the next checkpoint, checks it, and tells whether all that is frozen was linked.
  absl::StatusOr<bool> save() {
    options_.file_system = fs_;
    options_.transfer.progress = [&](uint64_t done, uint64_t) { reports_.push_back(done); };
    if (!saver_) saver_ = Saver::open(variables_, "/run/m", options_).value();
    reports_.clear();
    TFCKPT_ASSIGN_OR_RETURN(prefix_, saver_->save(++step_));
    const TransferStats stats = saver_->last_save().value().stats;
    EXPECT_TRUE(std::is_sorted(reports_.begin(), reports_.end()) && reports_.back() == stats.bytes);

    fs_->clear_faults();
    TFCKPT_ASSIGN_OR_RETURN(const CheckpointReader reader, open(prefix_));
    for (const StoredTensor& tensor : reader.tensors()) EXPECT_OK(reader.verify(tensor.name));
    EXPECT_EQ(bytes_of(reader.get_tensor("head")), head_);
    EXPECT_TRUE(bytes_of(reader.get_tensor("base")) == base_);
    EXPECT_TRUE(bytes_of(reader.get_tensor("device")) == device_);
    EXPECT_EQ(bytes_of(reader.get_tensor("cut")), cut_);
    EXPECT_EQ(reader.get_tensor("vocabulary")->to_vector<std::string>()->at(0), vocabulary_);
    return stats.bytes_written == head_.size() + sizeof step_;
  }

  std::string frozen_shard() const { return prefix_ + ".data-00000-of-00002"; }

  std::string head_ = random_bytes(100, 1);
  std::string base_ = random_bytes(600'000, 2);
  std::string device_ = random_bytes(800, 3);
  std::string vocabulary_ = "the of and";
  std::string cut_ = "abcdefgh";
  std::vector<TensorView> views_;
  std::shared_ptr<CheckedCopier> copier_;
  Variables variables_;
  SaverOptions options_;
  int64_t step_ = 0;
  std::string prefix_;
  std::vector<uint64_t> reports_;
  LogCapture log_;
  std::optional<Saver> saver_;
};

TEST_F(FrozenTest, LaterCheckpointsLinkTheShardInWhateverOrderItIsListed) {
  EXPECT_FALSE(save().value());
  const uint64_t inode = fs_->stat(frozen_shard())->inode;
  const uint64_t written = fs_->bytes_written();
  head_[0] ^= 1;
  EXPECT_TRUE(save().value());
  std::reverse(views_.begin(), views_.end());
  saver_.reset();
  EXPECT_TRUE(save().value());
  EXPECT_EQ(fs_->stat(frozen_shard())->inode, inode);
  EXPECT_LT(fs_->bytes_written() - written, 4000U);
  EXPECT_EQ(log_.text(), "");
}

TEST_F(FrozenTest, AChangeToAnyKindOfFrozenVariableIsWritten) {
  ASSERT_OK(save());
  for (std::string* bytes : {&base_, &device_, &vocabulary_, &cut_}) {
    bytes->back() ^= 1;
    EXPECT_FALSE(save().value());
    EXPECT_TRUE(save().value());
  }
  EXPECT_THAT(log_.text(), ::testing::HasSubstr("frozen variable \"base\""));
}

TEST_F(FrozenTest, ADamagedOrUnreadableShardIsNotPassedOn) {
  ASSERT_OK(save());
  flip_byte(frozen_shard(), 300'000);
  EXPECT_FALSE(save().value());
  fs_->put(frozen_shard(), fs_->get(frozen_shard())->substr(0, 1000));
  EXPECT_FALSE(save().value());
  fs_->fail_if(
      [&](const FileOperation& op) {
        return op.kind == FileOperation::kRead && op.path == frozen_shard();
      },
      EIO);
  EXPECT_FALSE(save().value());
}

TEST_F(FrozenTest, EqualBytesUnderAWrongChecksumAreNotLinked) {
  ASSERT_OK(save());
  flip_byte(frozen_shard(), 0);
  base_[0] = static_cast<char>(~base_[0]);
  EXPECT_FALSE(save().value());
}

TEST_F(FrozenTest, AnotherAlignmentOrMarkIsWrittenAfresh) {
  ASSERT_OK(save());
  options_.alignment = 4096;
  saver_.reset();
  EXPECT_FALSE(save().value());
  EXPECT_TRUE(save().value());
  views_[1].frozen = false;
  EXPECT_FALSE(save().value());
}

TEST_F(FrozenTest, AShardThatIsSwappedAfterTheComparisonIsNotKept) {
  ASSERT_OK(save());
  ASSERT_OK(save());
  fs_->set_hook([&, path = frozen_shard()](const FileOperation& op) {
    if (op.kind == FileOperation::kLink) fs_->put(path, std::string(fs_->get(path)->size(), 'x'));
    return std::optional<Fault>();
  });
  EXPECT_FALSE(save().value());
}

TEST_F(FrozenTest, WithoutLinksItIsWrittenAgain) {
  FileSystemFeatures features;
  features.links = false;
  fs_ = std::make_shared<SimulatedFileSystem>(features);
  ASSERT_OK(save());
  EXPECT_FALSE(save().value());
}

TEST_F(FrozenTest, AFailureLeavesNeitherLinkNorFile) {
  ASSERT_OK(save());
  const std::vector<std::string> before = fs_->names("/run");
  fs_->fail_if([](const FileOperation& op) { return op.kind == FileOperation::kWrite; }, ENOSPC);
  EXPECT_ERROR(save(), kResourceExhausted, "No space");
  fs_->clear_faults();
  EXPECT_EQ(fs_->names("/run"), before);
  copier_->result = absl::InternalError("the device fell over");
  EXPECT_ERROR(save(), kInternal, "\"device\"");
  EXPECT_EQ(fs_->names("/run"), before);
}

}  // namespace
}  // namespace tfckpt::test
