#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <future>
#include <numeric>
#include <stdexcept>

#include "base/buffer.h"
#include "os/memory.h"
#include "os/posix/system.h"
#include "saver/toy_run.h"
#include "support/simulated_file_system.h"
#include "tfckpt/strided.h"

namespace tfckpt::test {
namespace {

constexpr size_t kLarge = 300'000;

// Holds whoever waits at it, such as one kind of file operation, until open().
class Barrier {
 public:
  void hold(SimulatedFileSystem& fs, FileOperation::Kind kind) {
    fs.set_hook([this, kind](const FileOperation& operation) -> std::optional<Fault> {
      if (operation.kind == kind) wait();
      return std::nullopt;
    });
  }
  void wait() const { std::shared_future<void>(opened_).wait(); }
  void open() { promise_.set_value(); }

 private:
  std::promise<void> promise_;
  std::shared_future<void> opened_ = promise_.get_future().share();
};

// A tensor of ones whose read() runs a function first.
class HookedSource final : public Source, public Copier {
 public:
  static void add_to(Variables& variables, std::string name, std::function<void()> hook) {
    variables.add(std::make_shared<HookedSource>(std::move(name), std::move(hook)));
  }
  HookedSource(std::string name, std::function<void()> hook)
      : name_(std::move(name)), hook_(std::move(hook)) {}

  absl::Status list(std::vector<TensorView>& views) override {
    TensorView& view = views.emplace_back();
    view.name = name_;
    view.dtype = DType::kUInt8;
    view.shape = {kLarge};
    view.copier = std::shared_ptr<Copier>(std::shared_ptr<void>(), this);
    return absl::OkStatus();
  }
  absl::Status read(uint64_t, absl::Span<uint8_t> out) override {
    hook_();
    std::memset(out.data(), 1, out.size());
    return absl::OkStatus();
  }
  absl::Status write(uint64_t, absl::Span<const uint8_t>) override { return absl::OkStatus(); }
  absl::StatusOr<std::shared_ptr<Copier>> snapshot(uint64_t& host_budget) override {
    offered = host_budget;
    return Copier::snapshot(host_budget);
  }

  uint64_t offered = 0;

 private:
  std::string name_;
  std::function<void()> hook_;
};

class BackgroundTest : public ::testing::Test {
 protected:
  BackgroundTest() { run_.options.file_system = fs_; }

  std::vector<float> stored(int64_t step, std::string_view name = "w") const {
    ReaderOptions options;
    options.file_system = fs_;
    return CheckpointReader::open(run_.prefix(step), options)
        .value()
        .get_tensor(name)
        .value()
        .to_vector<float>()
        .value();
  }

  std::shared_ptr<SimulatedFileSystem> fs_ = std::make_shared<SimulatedFileSystem>();
  ToyRun run_{kLarge};
  Barrier barrier_;
};

TEST_F(BackgroundTest, ReturnsBeforeTheDiskIsTouchedAndCanSkip) {
  std::vector<int64_t> committed;
  run_.options.on_commit = [&](const SaveReport& report) { committed.push_back(report.step); };
  Saver saver = run_.open();
  barrier_.hold(*fs_, FileOperation::kCreate);
  run_.set_step(1);
  EXPECT_OK(saver.save_async(1));
  run_.set_step(2);
  EXPECT_TRUE(saver.saving());
  EXPECT_FALSE(*saver.try_save_async(2));
  EXPECT_FALSE(saver.last_save());
  barrier_.open();

  ASSERT_OK(saver.wait());
  EXPECT_FALSE(saver.saving());
  EXPECT_EQ(stored(1), std::vector<float>(kLarge, 1));
  EXPECT_LT(saver.last_save()->stats.stall, saver.last_save()->stats.elapsed);
  EXPECT_TRUE(*saver.try_save_async(3));
  ASSERT_OK(saver.wait());
  EXPECT_EQ(committed, (std::vector<int64_t>{1, 3}));
}

TEST_F(BackgroundTest, EveryBudgetStoresTheValuesAsOfTheCall) {
  std::vector<float> frozen(kLarge / 3);
  std::vector<float> odd(33);
  run_.variables.add("frozen", frozen).add("z", odd).mark_frozen("frozen");
  int64_t step = 0;
  for (const uint64_t budget : {0U, 100U, 500'001U, 1'200'200U, 1'400'000U, 9'000'000U}) {
    for (const bool overlapped : {false, true}) {
      SCOPED_TRACE(::testing::Message() << "budget " << budget << ", overlapped " << overlapped);
      run_.options.snapshot_budget_bytes = budget;
      const LogCapture log;
      Saver saver = run_.open();
      ++step;
      for (auto* values : {&run_.weights, &frozen, &odd}) {
        std::iota(values->begin(), values->end(), static_cast<float>(step));
      }
      const auto expected = std::tuple(run_.weights, frozen, odd);
      ASSERT_OK(overlapped ? saver.save_overlapped(step).status() : saver.save_async(step));
      for (auto* values : {&run_.weights, &frozen, &odd}) values->assign(values->size(), -1);
      ASSERT_OK(saver.wait());
      EXPECT_TRUE(std::tuple(stored(step), stored(step, "frozen"), stored(step, "z")) == expected);
    }
  }
}

TEST(SnapshotBufferTest, ALargeOneKeepsItsPagesAsItGrows) {
#ifndef TFCKPT_LINUX
  GTEST_SKIP() << "it needs mremap";
#endif
  constexpr size_t kSize = (size_t{16} << 20) + 64;
  ASSERT_OK_AND_ASSIGN(internal::Buffer buffer, internal::Buffer::allocate(kSize));
  for (size_t times = 2; times <= 3; ++times) {
    os::keep_from_children(buffer.data(), buffer.size());
    const size_t last = buffer.size() - 1;
    buffer.data()[last] = 7;
    ASSERT_OK(buffer.grow_to(times * kSize));
    EXPECT_EQ(buffer.data()[last], 7);
  }
}

TEST_F(BackgroundTest, ASmallBudgetStillReturnsBeforeTheCommit) {
  run_.options.snapshot_budget_bytes = 1000;
  Saver saver = run_.open();
  barrier_.hold(*fs_, FileOperation::kSync);
  EXPECT_OK(saver.save_async(1));
  EXPECT_TRUE(saver.saving());
  barrier_.open();
  EXPECT_OK(saver.wait());
}

TEST_F(BackgroundTest, AFailureComesBackOnceAndCancelsNothing) {
  Saver saver = run_.open();
  fs_->fail_if(
      [](const FileOperation& op) {
        return op.kind == FileOperation::kWrite && op.path.find("m-1.") != std::string::npos;
      },
      ENOSPC);
  ASSERT_OK(saver.save_async(1));
  run_.set_step(2);
  EXPECT_ERROR(saver.save(2), kResourceExhausted, "background", "m-1", std::strerror(ENOSPC));
  EXPECT_EQ(stored(2)[0], 2);
  EXPECT_OK(saver.wait());
}

TEST_F(BackgroundTest, TheDestructorWaitsAndLogsWhatNobodyCollected) {
  const LogCapture log;
  run_.set_step(1);
  ASSERT_OK(run_.open().save_async(1));
  EXPECT_EQ(stored(1)[0], 1);
  fs_->fail_if([](const FileOperation& op) { return op.kind == FileOperation::kWrite; }, EIO);
  ASSERT_OK(run_.open().save_async(2));
  EXPECT_THAT(log.text(), ::testing::HasSubstr("a background save failed"));
}

TEST_F(BackgroundTest, AnOverlappedSaveTakesSmallStateAtOnceAndWeightsLater) {
  std::vector<float> statistics(100, 1);
  std::vector<float> buffer(kLarge, 1);
  run_.variables.add("statistics", statistics).add("buffer", buffer).mark_capture_at_once("buffer");
  HookedSource::add_to(run_.variables, "z", [&] { barrier_.wait(); });
  Saver saver = run_.open();
  run_.set_step(1);
  absl::StatusOr<OverlappedSave> copy = saver.save_overlapped(1);
  statistics.assign(100, 2);
  buffer.assign(kLarge, 2);
  barrier_.open();
  ASSERT_OK(copy);
  copy->before_update();
  run_.set_step(2);
  ASSERT_OK(saver.wait());
  for (const char* name : {"w", "statistics", "buffer"})
    EXPECT_EQ(stored(1, name).back(), 1) << name;
}

TEST_F(BackgroundTest, AnUpdateThatDidNotWaitFailsTheSave) {
  HookedSource::add_to(run_.variables, "z", [&] { barrier_.wait(); });
  run_.options.transfer.max_threads = 1;
  Saver saver = run_.open();
  absl::StatusOr<OverlappedSave> copy = saver.save_overlapped(1);
  run_.set_step(2);
  barrier_.open();
  ASSERT_OK(copy);
  EXPECT_ERROR(saver.wait(), kFailedPrecondition, "\"w\"", "before_update");
  for (const std::string& name : fs_->names(run_.dir.path())) EXPECT_EQ(name[0], '.') << name;
}

TEST_F(BackgroundTest, AnUpdateOfAColumnMajorMatrixThatDidNotWaitFailsTheSave) {
  std::vector<float> matrix(kLarge, 1);
  run_.variables.add(strided_source("matrix", [&] {
    return Strided{DType::kFloat32, {300, 1000}, {1, 300}, matrix.data()};
  }));
  HookedSource::add_to(run_.variables, "z", [&] { barrier_.wait(); });
  run_.options.transfer.max_threads = 1;
  Saver saver = run_.open();
  const absl::StatusOr<OverlappedSave> copy = saver.save_overlapped(1);
  std::fill(matrix.begin(), matrix.end(), 2.0F);
  barrier_.open();
  ASSERT_OK(copy);
  EXPECT_ERROR(saver.wait(), kFailedPrecondition, "\"matrix\"", "before_update");
}

TEST_F(BackgroundTest, AnExceptionFromUserCodePassesThroughAndBlocksNobody) {
  std::atomic<bool> fail = true;
  HookedSource::add_to(run_.variables, "z", [&] {
    if (fail) throw std::runtime_error("mine");
  });
  Saver saver = run_.open();
  EXPECT_THROW(saver.save(1).IgnoreError(), std::runtime_error);
  EXPECT_THROW(saver.save_async(1).IgnoreError(), std::runtime_error);
  EXPECT_OK(saver.save_overlapped(1));
  EXPECT_THROW(saver.wait().IgnoreError(), std::runtime_error);
  fail = false;
  EXPECT_OK(saver.save(1));
}

TEST(BackgroundMemoryTest, ACopierIsNotOfferedMoreMemoryThanThereIs) {
  ToyRun run;
  const auto source = std::make_shared<HookedSource>("device", [] {});
  run.variables.add(source);
  run.options.snapshot_budget_bytes = uint64_t{1} << 62;
  Saver saver = run.open();
  ASSERT_OK(saver.save_async(1));
  ASSERT_OK(saver.wait());
  EXPECT_GT(source->offered, kLarge);
  EXPECT_LE(source->offered, physical_memory());
}

}  // namespace
}  // namespace tfckpt::test
