// Saver::save_if_due and stop_on_signals, on a clock that the tests move.

#include <atomic>
#include <cmath>
#include <csignal>
#include <future>
#include <thread>

#include "saver/toy_run.h"
#include "support/thread_group.h"

namespace tfckpt::test {
namespace {

using DueSteps = std::vector<int64_t>;

// Each step takes a second. No time passes in a save, unless `stall_secs` is set.
struct TimedRun : ToyRun {
  TimedRun() {
    options.max_to_keep = 0;
    options.clock = [this] { return now.load(); };
    variables.add_state("stall", stall);
  }

  DueSteps train(Saver& saver, int64_t first, int64_t last, int64_t stride = 1) {
    DueSteps saved;
    for (int64_t step = first; step <= last; step += stride) {
      now = now + 1;
      stall.left = stall_secs;
      set_step(step);
      if (saver.save_if_due(step).value()) saved.push_back(step);
      EXPECT_OK(saver.wait());
    }
    return saved;
  }

  // A state that takes time to print.
  struct Stall {
    std::atomic<double>* now;
    mutable double left = 0;
    friend std::ostream& operator<<(std::ostream& out, const Stall& stall) {
      *stall.now = *stall.now + std::exchange(stall.left, 0);
      return out << 0;
    }
    friend std::istream& operator>>(std::istream& in, Stall& /*stall*/) { return in.ignore(); }
  };

  std::atomic<double> now{1000};
  double stall_secs = 0;
  Stall stall{&now};
};

// Counts the exchanges of numbers on all the channels that are made from it.
class CountingGroup : public ProcessGroup {
 public:
  CountingGroup(std::shared_ptr<ProcessGroup> group, int& count)
      : group_(std::move(group)), count_(count) {}
  int rank() const override { return group_->rank(); }
  int size() const override { return group_->size(); }
  bool allows_background_calls() const override { return group_->allows_background_calls(); }
  absl::StatusOr<std::shared_ptr<ProcessGroup>> duplicate() override {
    return std::make_shared<CountingGroup>(group_->duplicate().value(), count_);
  }
  absl::StatusOr<std::vector<std::string>> gather(std::string message) override {
    return group_->gather(std::move(message));
  }
  absl::StatusOr<std::string> broadcast(std::string message) override {
    return group_->broadcast(std::move(message));
  }
  absl::Status all_max(absl::Span<int64_t> values) override {
    ++count_;
    return group_->all_max(values);
  }

 private:
  std::shared_ptr<ProcessGroup> group_;
  int& count_;
};

TEST(DueTest, ByStepsItSavesAtEachMultipleOnceAcrossResumes) {
  TimedRun run;
  run.options.schedule.every_steps = 4;
  {
    Saver saver = run.open();
    EXPECT_EQ(run.train(saver, 1, 8), (DueSteps{4, 8}));
    EXPECT_EQ(run.train(saver, 8, 8), DueSteps());
  }
  Saver saver = run.open();
  ASSERT_OK(saver.restore_latest());
  EXPECT_EQ(run.train(saver, 8, 23, 3), (DueSteps{14, 17, 20}));
  EXPECT_TRUE(run.holds_step(run.prefix(17), 17));
}

TEST(DueTest, SecondsCountFromTheLastSaveOfAnyKind) {
  TimedRun run;
  run.options.schedule.every_secs = 5;
  Saver saver = run.open();
  EXPECT_EQ(run.train(saver, 1, 13), (DueSteps{6, 11}));
  ASSERT_OK(saver.save(13));
  EXPECT_EQ(run.train(saver, 14, 20), DueSteps{18});
  run.now = 0;  // A clock that is set back loses only that step's time.
  EXPECT_EQ(run.train(saver, 21, 25), DueSteps{24});
}

TEST(DueTest, ByDefaultItSavesAsOftenAsTwoPercentPayFor) {
  TimedRun run;
  run.stall_secs = 0.5;
  Saver saver = run.open();
  EXPECT_EQ(run.train(saver, 1, 90), (DueSteps{2, 27, 52, 77}));
}

TEST(DueTest, ASaveThatIsDueByTimeNeverWaitsForAnother) {
  TimedRun run;
  std::promise<void> release;
  run.options.on_commit = [held = release.get_future().share()](const SaveReport&) { held.wait(); };
  run.options.schedule.every_secs = 1;
  Saver saver = run.open();
  for (int64_t step = 1; step <= 5; ++step) {
    run.now = run.now + 1;
    EXPECT_EQ(saver.save_if_due(step).value(), step == 2);
  }
  release.set_value();
  ASSERT_OK(saver.wait());
  EXPECT_EQ(run.train(saver, 6, 6), DueSteps{6});
}

TEST(DueTest, ASkippedMultipleIsMadeUpForAtTheLongestInterval) {
  TimedRun run;
  run.options.schedule = {/*every_steps=*/10, 0, /*max_overhead=*/0.01, 1, /*max_secs=*/13};
  run.stall_secs = 1;
  Saver saver = run.open();
  EXPECT_EQ(run.train(saver, 1, 35), (DueSteps{10, 22, 34}));
}

TEST(DueTest, AFailedSaveIsReportedAndTriedAgainAtOnceButOnlyOnce) {
  TimedRun run;
  run.options.schedule.every_steps = 10;
  run.options.on_nan = OnNan::kRefuse;
  Saver saver = run.open();
  DueSteps errors;
  for (int64_t step = 1; step <= 39; ++step) {
    run.now = run.now + 1;
    run.set_step(step);
    if (step == 20 || step == 21 || step == 30) run.weights[0] = std::nanf("");
    if (!saver.save_if_due(step).ok()) errors.push_back(step);
    while (saver.saving()) std::this_thread::yield();
  }
  EXPECT_EQ(errors, (DueSteps{21, 30, 31}));
  EXPECT_EQ(run.steps_on_disk(), "10 31");
}

TEST(DueTest, ABadScheduleIsRefusedByName) {
  for (const auto& [schedule, field] :
       std::vector<std::pair<SaveSchedule, std::string>>{{{-1}, "every_steps"},
                                                         {{0, std::nan("")}, "every_secs"},
                                                         {{0, 0, 2}, "max_overhead"},
                                                         {{0, 0, 0, -1}, "min_secs"},
                                                         {{0, 0, 0, 1, 0}, "max_secs"}}) {
    ToyRun run;
    run.options.schedule = schedule;
    EXPECT_ERROR(Saver::open(run.variables, run.dir / "m", run.options), kInvalidArgument, field);
  }
}

TEST(DueTest, RanksWithTheirOwnClocksAgreeAndSeldomExchange) {
  for (const bool background_calls : {true, false}) {
    const TempDir dir;
    std::vector<DueSteps> saved(3);
    const auto rank_main = [&](const std::shared_ptr<ProcessGroup>& group) {
      TimedRun run;
      int exchanges = 0;
      run.options.group = std::make_shared<CountingGroup>(group, exchanges);
      run.options.schedule.every_secs = 1;
      Saver saver = Saver::open(run.variables, dir / "m", run.options).value();
      DueSteps& mine = saved[static_cast<size_t>(group->rank())];
      for (int64_t step = 1; step <= 2500; ++step) {
        run.now = run.now + 0.001 * (1 + 0.1 * group->rank());
        if (saver.save_if_due(step).value()) mine.push_back(step);
        while (saver.saving()) std::this_thread::yield();
      }
      EXPECT_LT(exchanges, 80);
      EXPECT_EQ(saver.last_save().value().step, mine.back());  // Committed without a wait().
    };
    run_ranks(3, rank_main, {background_calls});
    ASSERT_EQ(saved[0].size(), 2U);
    EXPECT_NEAR(static_cast<double>(saved[0][1]), 2000, 5);
    EXPECT_THAT(saved, ::testing::Each(saved[0]));
  }
}

TEST(DueTest, RanksThatDifferInTheirStepsAreRefused) {
  const TempDir dir;
  run_ranks(2, [&](const std::shared_ptr<ProcessGroup>& group) {
    ToyRun run;
    run.options.group = group;
    run.options.schedule.every_steps = 2 + group->rank();
    Saver saver = Saver::open(run.variables, dir / "m", run.options).value();
    for (const int64_t step : {1, 2}) {
      EXPECT_ERROR(saver.save_if_due(step), kInvalidArgument, "every_steps", "2 to 3");
    }
  });
}

TEST(DueTest, RanksThatPassDifferentStepsAreRefused) {
  const TempDir dir;
  run_ranks(2, [&](const std::shared_ptr<ProcessGroup>& group) {
    ToyRun run;
    run.options.group = group;
    run.options.schedule.every_steps = 3;
    Saver saver = Saver::open(run.variables, dir / "m", run.options).value();
    for (const int64_t step : {1, 2, 3}) {
      EXPECT_ERROR(saver.save_if_due(step + group->rank()), kInvalidArgument, "the step that");
    }
  });
}

TEST(DueTest, ASaveThatOnlyAwaitsItsCommitPutsNoneOff) {
  const TempDir dir;
  const auto rank_main = [&](const std::shared_ptr<ProcessGroup>& group) {
    TimedRun run;
    run.options.group = group;
    run.options.schedule.every_secs = 1;
    Saver saver = Saver::open(run.variables, dir / "m", run.options).value();
    for (int64_t step = 1; step <= 4; ++step) {
      run.now = run.now + 600;
      EXPECT_EQ(saver.save_if_due(step).value(), step > 1) << step;
      while (saver.saving()) std::this_thread::yield();
    }
  };
  run_ranks(2, rank_main, {/*background_calls=*/false});
}

TEST(DueTest, ASignalSavesTheStepAndWaitsForTheMirror) {
  ToyRun run;
  const TempDir mirror;
  run.options.mirror = mirror.path();
  {
    Saver saver = run.open();
    ASSERT_OK(saver.restore_latest());
    EXPECT_ERROR(saver.stop_on_signals({kUncatchableSignal}), kInvalidArgument, "caught");
    ASSERT_OK(saver.stop_on_signals());
    EXPECT_FALSE(saver.save_if_due(1).value());
    run.set_step(2);
    std::raise(SIGTERM);
    EXPECT_ERROR(saver.save_if_due(2), kCancelled, "SIGTERM", "step 2");
    EXPECT_TRUE(run.holds_step(mirror.path(), 2));
  }
  EXPECT_EQ(std::signal(SIGTERM, SIG_DFL), SIG_DFL);
}

TEST(DueTest, ASignalToOneRankStopsAllAtOneStep) {
  const TempDir dir;
  run_ranks(2, [&](const std::shared_ptr<ProcessGroup>& group) {
    TimedRun run;
    run.options.group = group;
    run.options.schedule.every_steps = 100;
    Saver saver = Saver::open(run.variables, dir / "m", run.options).value();
    ASSERT_OK(saver.stop_on_signals({group->rank() == 1 ? SIGTERM : SIGINT}));
    run.train(saver, 1, 6);
    if (group->rank() == 1) std::raise(SIGTERM);
    EXPECT_ERROR(saver.save_if_due(7), kCancelled, "SIGTERM", "step 7");
    EXPECT_EQ(saver.last_save().value().step, 7);
  });
}

}  // namespace
}  // namespace tfckpt::test
