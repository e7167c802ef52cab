#include "tfckpt/mpi.h"

#include <sys/resource.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <numeric>
#include <thread>

#include "support/child_process.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

class MpiTest : public ::testing::Test {
 protected:
  MpiTest() {
    variables_.add_slice("table", table_, shape_, box_);
    options_.group = group_;
  }

  Saver open() const { return Saver::open(variables_, dir_ + "/m", options_).value(); }
  bool is_last_rank() const { return group_->rank() == group_->size() - 1; }

  // Each element is its row-major position plus the step.
  std::vector<float> at_step(int64_t step) const {
    std::vector<float> values(table_.size());
    std::iota(values.begin(), values.end(), static_cast<float>(box_.start[0] * shape_[1] + step));
    return values;
  }

  SessionOptions session_options() const {
    SessionOptions options;
    options.checkpoint_dir = dir_;
    options.group = group_;
    return options;
  }

  const std::string dir_ = ::testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::shared_ptr<ProcessGroup> group_ = mpi_group(MPI_COMM_WORLD).value();
  const Shape shape_ = {1001, 64};
  const Box box_ = Box::part(shape_, 0, group_->rank(), group_->size());
  std::vector<float> table_ = std::vector<float>(static_cast<size_t>(box_.shape.num_elements()));
  Variables variables_;
  SaverOptions options_;
};

TEST_F(MpiTest, MessagesOfAnyLengthArrive) {
  const auto message_of = [](int rank) {
    return std::string(static_cast<size_t>(rank) * 100'000, 'x');
  };
  ASSERT_OK_AND_ASSIGN(const std::vector<std::string> all,
                       group_->gather(message_of(group_->rank())));
  EXPECT_EQ(all.size(), static_cast<size_t>(group_->rank() == 0 ? group_->size() : 0));
  for (size_t rank = 0; rank < all.size(); ++rank) {
    EXPECT_TRUE(all[rank] == message_of(static_cast<int>(rank)));
  }
  EXPECT_EQ(*group_->broadcast(group_->rank() == 0 ? "chief" : "anything else"), "chief");
  EXPECT_ERROR(mpi_group(MPI_COMM_NULL), kInvalidArgument, "null");
}

TEST_F(MpiTest, AForkedChildIsRefusedAndLeavesTheGroupAlone) {
  std::shared_ptr<ProcessGroup> group = group_->duplicate().value();
  const auto child = [&] {
    EXPECT_ERROR(group->broadcast(""), kFailedPrecondition, "forked child");
    EXPECT_ERROR(group->duplicate(), kFailedPrecondition, "forked child");
    group.reset();
  };
  EXPECT_EQ(ending_of(child), "exit 0");
  EXPECT_EQ(*group->broadcast("still here"), "still here");
}

TEST_F(MpiTest, BackgroundSavesRunBesideTheProgramsOwnMessages) {
  Saver saver = open();
  for (int64_t step = 1; step <= 3; ++step) {
    table_ = at_step(step);
    EXPECT_OK(saver.save_async(step));
    table_ = at_step(-1);
    for (int busy = 1; busy != 0; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      busy = saver.saving() ? 1 : 0;
      MPI_Allreduce(MPI_IN_PLACE, &busy, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    const bool by_itself = group_->allows_background_calls() || group_->size() == 1;
    EXPECT_EQ(saver.last_save().value_or(SaveReport()).step, by_itself ? step : step - 1);
  }
  EXPECT_OK(saver.wait());
  EXPECT_EQ(saver.restore_latest()->step, 3);
  EXPECT_EQ(table_, at_step(3));
}

TEST_F(MpiTest, AFullDiskOnOneRankFailsTheSaveOnAll) {
  Saver saver = open();
  table_ = at_step(1);
  ASSERT_OK(saver.save(1));
  const std::vector<std::string> before = visible_files(dir_);

  rlimit unlimited = {};
  getrlimit(RLIMIT_FSIZE, &unlimited);
  const rlimit small = {4096, unlimited.rlim_max};
  if (is_last_rank()) setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status now = saver.save(2).status();
  const absl::Status started = saver.save_async(2);
  const absl::Status later = saver.wait();
  setrlimit(RLIMIT_FSIZE, &unlimited);

  const std::string who = group_->size() > 1 ? "rank " + std::to_string(group_->size() - 1) : "";
  EXPECT_OK(started);
  EXPECT_ERROR(now, kResourceExhausted, who, std::strerror(EFBIG));
  EXPECT_ERROR(later, kResourceExhausted, who, std::strerror(EFBIG));
  EXPECT_EQ(*group_->broadcast(now.ToString()), now.ToString());
  EXPECT_EQ(visible_files(dir_), before);
  EXPECT_EQ(saver.restore_latest()->step, 1);
  EXPECT_OK(saver.save(2));
}

TEST_F(MpiTest, RestoresTensorFlowsPartitionedVariables) {
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader,
                       CheckpointReader::open(data_path("tensorflow/partitioned_uneven")));
  int sliced = 0;
  for (const StoredTensor& stored : reader.tensors()) {
    if (stored.slices.empty() || stored.dtype != DType::kFloat32) continue;
    ++sliced;
    const Box box = Box::part(stored.shape, 0, group_->rank(), group_->size());
    std::vector<float> mine(static_cast<size_t>(box.shape.num_elements()));
    ASSERT_OK(
        Restorer(Variables().add_slice(stored.name, mine, stored.shape, box)).restore(reader));
    std::vector<float> expected(mine.size());
    const int64_t row = stored.shape.num_elements() / stored.shape[0];
    std::iota(expected.begin(), expected.end(), static_cast<float>(box.start[0] * row));
    EXPECT_EQ(mine, expected) << stored.name;
  }
  EXPECT_GT(sliced, 0);
}

// test_mpi.py merges this one for TensorFlow, which cannot assemble either dtype.
TEST_F(MpiTest, SlicesOfAnyDtypeRoundTrip) {
  const int rank = group_->rank();
  std::vector<uint16_t> half = {static_cast<uint16_t>(0x3c00 + rank)};
  std::vector<std::string> word = {std::string(static_cast<size_t>(rank), 'w')};
  const Box box = {{rank}, {1}};
  variables_.add_slice("word", word, {group_->size()}, box);
  variables_.add_slice_as("half", DType::kFloat16, half, {group_->size()}, box);
  Saver saver = open();
  ASSERT_OK(saver.save(1));
  const auto saved = std::pair(std::exchange(half, {0}), std::exchange(word, {"?"}));
  ASSERT_OK(saver.restore_latest());
  EXPECT_EQ(std::pair(half, word), saved);
}

TEST_F(MpiTest, ASignalOnOneRankStopsAllAtTheSameStep) {
  ASSERT_OK_AND_ASSIGN(MonitoredSession session,
                       MonitoredSession::open(variables_, session_options()));
  while (!session.should_stop() && session.global_step() < 100) {
    ASSERT_OK(session.run([&](Step& step) {
      table_ = at_step(step.number());
      if (step.number() == 7 && is_last_rank()) std::raise(SIGTERM);
    }));
  }
  ASSERT_OK(session.close());
  EXPECT_EQ(session.stop_reason(), StopReason::kSignal);
  EXPECT_EQ(session.global_step(), 7);
  table_ = at_step(0);
  EXPECT_EQ(Restorer(variables_).restore(dir_)->step, 7);
  EXPECT_EQ(table_, at_step(7));
  const std::vector<std::string> files = visible_files(dir_);
  EXPECT_EQ(std::count_if(files.begin(), files.end(),
                          [](const std::string& name) { return name.rfind("events", 0) == 0; }),
            1);
}

TEST_F(MpiTest, SyncReplicasAppliesTheMeanOncePerStep) {
  double weight = 100 + group_->rank();
  std::vector<float> gradient(1);
  SyncReplicasOptions replicas;
  replicas.gradients.add("weight", gradient);
  replicas.weights.add("weight", weight);
  replicas.apply = [&] {
    weight -= gradient[0];
    return absl::OkStatus();
  };
  SessionOptions options = session_options();
  options.last_step = 4;
  options.save_checkpoint_steps = 2;
  options.saver.check_replicas = true;
  options.hooks = {SyncReplicasHook::create(MPI_COMM_WORLD, replicas).value()};
  ASSERT_OK_AND_ASSIGN(MonitoredSession session, MonitoredSession::open(replicas.weights, options));
  while (!session.should_stop()) {
    ASSERT_OK(
        session.run([&](Step&) { gradient[0] = 2.0F * static_cast<float>(group_->rank()) + 1; }));
  }
  ASSERT_OK(session.close());
  // The mean of 1, 3, 5, ... is the number of ranks.
  EXPECT_EQ(weight, 100 - 4 * group_->size());
  EXPECT_EQ(load_variable(dir_ + "/model.ckpt-2", "weight")->to_vector<double>()->front(),
            100 - 2 * group_->size());
}

TEST_F(MpiTest, SyncReplicasRefusesGradientsThatDiffer) {
  if (group_->size() == 1) GTEST_SKIP() << "needs two ranks";
  std::vector<float> gradient(is_last_rank() ? 2 : 1);
  SyncReplicasOptions replicas;
  replicas.gradients.add("weight", gradient);
  replicas.apply = [] { return absl::InternalError("must not be reached"); };
  SessionOptions options = session_options();
  options.hooks = {SyncReplicasHook::create(MPI_COMM_WORLD, replicas).value()};
  ASSERT_OK_AND_ASSIGN(MonitoredSession session, MonitoredSession::open(variables_, options));
  EXPECT_ERROR(session.run([](Step&) {}), kInvalidArgument, "different names, dtypes or sizes");
}

TEST_F(MpiTest, SyncReplicasLeavesWhatEachRankHasOfItsOwn) {
  if (group_->size() == 1) GTEST_SKIP() << "needs two ranks";
  for (const bool sliced : {true, false}) {
    std::vector<int> own = {group_->rank()};
    SyncReplicasOptions replicas;
    if (sliced) {
      replicas.weights.add_slice("own", own, {group_->size()}, {{group_->rank()}, {1}});
    } else {
      replicas.weights.add("own", own).mark_per_rank("own");
    }
    replicas.apply = [] { return absl::OkStatus(); };
    SessionOptions options = session_options();
    options.hooks = {SyncReplicasHook::create(MPI_COMM_WORLD, replicas).value()};
    EXPECT_ERROR(MonitoredSession::open(replicas.weights, options), kInvalidArgument,
                 sliced ? "different slices" : "its own");
    EXPECT_EQ(own[0], group_->rank());
  }
}

// The next two are runs of their own, one after the other, in one directory.
using DISABLED_KilledRankTest = MpiTest;

TEST_F(DISABLED_KilledRankTest, DiesInItsSecondSave) {
  bool doomed = false;
  options_.transfer.progress = [&](uint64_t, uint64_t) {
    if (doomed) std::raise(SIGKILL);
  };
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables_, "killed/m", options_));
  table_ = at_step(1);
  ASSERT_OK(saver.save(1));
  doomed = is_last_rank();
  table_ = at_step(2);
  FAIL() << "the save came back: " << saver.save(2).status();
}

TEST_F(DISABLED_KilledRankTest, ResumesAndClearsUp) {
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables_, "killed/m", options_));
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, saver.restore_latest());
  EXPECT_TRUE(report.skipped.empty());
  EXPECT_EQ(table_, at_step(1));
  table_ = at_step(2);
  EXPECT_OK(saver.save(2));
}

}  // namespace
}  // namespace tfckpt::test
