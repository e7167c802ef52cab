// Reading checkpoints from a bucket.

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <numeric>
#include <string>
#include <vector>

#include "buckets/bucket_fixture.h"
#include "faults/trainer.h"

namespace tfckpt::test {
namespace {

using BucketReadingTest = BucketTest;

// Holds requests of one kind for data files back until `wanted` of them are in flight together.
class Meeting {
 public:
  Meeting(std::string kind, int wanted) : kind_(std::move(kind)), wanted_(wanted) {}

  SimulatedBucket::Hook hook() {
    return [this](const BucketRequest& request) {
      if (request.kind == kind_ && request.key.find(".data-") != std::string::npos) wait();
      return Delivery::kAnswered;
    };
  }
  bool happened() const { return arrived_ >= wanted_ && !gave_up_; }

 private:
  void wait() {
    std::unique_lock lock(mutex_);
    ++arrived_;
    changed_.notify_all();
    gave_up_ |= !changed_.wait_for(lock, std::chrono::seconds(20),
                                   [&] { return arrived_ >= wanted_ || gave_up_; });
  }

  const std::string kind_;
  const int wanted_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int arrived_ = 0;
  bool gave_up_ = false;
};

TEST_F(BucketReadingTest, TensorFlowsCheckpointsReadAsTheyDoFromADisk) {
  for (const std::string name : {"basic", "multi_shard", "partitioned_two_axes", "v1_sharded"}) {
    SCOPED_TRACE(name);
    upload_fixture(name);
    ASSERT_OK_AND_ASSIGN(const auto near, CheckpointReader::open(data_path("tensorflow/" + name)));
    ASSERT_OK_AND_ASSIGN(const auto far, CheckpointReader::open(root_ + "/" + name));
    EXPECT_EQ(far.debug_string(), near.debug_string());
    for (const StoredTensor& stored : near.tensors()) {
      if (holds_strings(stored.dtype)) continue;
      ASSERT_OK_AND_ASSIGN(const Tensor expected, near.get_tensor(stored.name));
      ASSERT_OK_AND_ASSIGN(const Tensor mapped, far.map_tensor(stored.name));
      EXPECT_EQ(mapped.bytes(), expected.bytes()) << stored.name;
    }
  }
}

TEST_F(BucketReadingTest, ShardsAreOpenedSideBySide) {
  WriterOptions options;
  options.max_shard_bytes = 1;
  ASSERT_OK_AND_ASSIGN(auto writer, CheckpointWriter::open(root_ + "/m", options));
  for (int i = 0; i < 40; ++i) ASSERT_OK(writer.add(Variables().add(std::to_string(i), i)));
  ASSERT_OK(writer.finish());

  Meeting meeting("get", 32);
  EXPECT_OK(CheckpointReader::open(bucket_->connect("far", meeting.hook(), {}) + "/m"));
  EXPECT_TRUE(meeting.happened());
}

TEST_F(BucketReadingTest, AStreamKeepsManyRequestsInFlightAndFetchesOnlyItsTensor) {
  std::vector<int32_t> values(3 << 19);
  std::iota(values.begin(), values.end(), 0);
  ASSERT_OK_AND_ASSIGN(auto writer, CheckpointWriter::open(root_ + "/m"));
  ASSERT_OK(writer.add(Variables().add("a", values).add("b", values)));
  ASSERT_OK(writer.finish());

  Meeting meeting("read", 8);
  const std::string url = bucket_->connect("far", meeting.hook(), {});
  ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open(url + "/m"));
  const uint64_t before = bucket_->bytes_downloaded();
  ASSERT_OK_AND_ASSIGN(const auto stream, reader.open_stream("a"));
  std::vector<int32_t> found(values.size());
  for (size_t i = 0; i < found.size(); i += 1024) {
    ASSERT_OK(stream->read({reinterpret_cast<uint8_t*>(&found[i]), 4096}));
  }
  EXPECT_TRUE(found == values);
  EXPECT_TRUE(meeting.happened());
  EXPECT_LE(bucket_->bytes_downloaded() - before, values.size() * 4);
}

TEST_F(BucketReadingTest, ARunStartsFromAnotherOnEitherSide) {
  ASSERT_OK(write_value(root_ + "/first", 5));
  ASSERT_OK(write_value(local_ / "first", 5));
  for (const auto& [run, start] : {std::pair(local_ / "run/m", root_ + "/first"),
                                   std::pair(root_ + "/run/m", local_ / "first")}) {
    int64_t value = 0;
    SaverOptions options;
    options.init_from = start;
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(Variables().add("w", value), run, options));
    ASSERT_OK(saver.restore_latest());
    EXPECT_EQ(value, 5);
  }
}

TEST_F(BucketReadingTest, AWatcherFollowsARunAtTheBucketsRoot) {
  WatchOptions options;
  options.timeout_secs = 0;
  CheckpointIterator watcher(root_, options);
  Trainer trainer(nullptr, root_ + "/m");
  for (int step = 1; step <= 2; ++step) {
    EXPECT_ERROR(watcher.next(), kDeadlineExceeded, "no new checkpoint");
    ASSERT_OK(trainer.start());
    ASSERT_OK(trainer.save(step));
    ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, watcher.next());
    EXPECT_EQ(reader.prefix(), trainer.prefix(step));
  }
}

}  // namespace
}  // namespace tfckpt::test
