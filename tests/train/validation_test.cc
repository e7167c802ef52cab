#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "train/trainer.h"

namespace tfckpt::test {
namespace {

class ValidationTest : public ::testing::Test {
 protected:
  ValidationTest() {
    options.every_n_steps = 5;
    options.early_stopping_rounds = 30;
  }

  // One process of a run whose validation loss is lowest at step 10.
  absl::Status launch(int64_t last_step, bool validates = true) {
    job = std::make_unique<Trainer>(fs);
    job->options.last_step = last_step;
    job->options.save_checkpoint_steps = 4;
    job->options.saver.max_to_keep = 2;
    const auto evaluate = [this] {
      return Metrics{{"loss", std::abs(job->w - 10) + 0.1},
                     {"top 5\n%", job->w},
                     {"unknown", std::numeric_limits<double>::quiet_NaN()}};
    };
    if (validates) monitor = job->add<ValidationMonitor>(evaluate, options);
    return job->train();
  }

  LogCapture log;
  std::shared_ptr<SimulatedFileSystem> fs = std::make_shared<SimulatedFileSystem>();
  ValidationOptions options;
  std::unique_ptr<Trainer> job;
  std::shared_ptr<ValidationMonitor> monitor;
};

TEST_F(ValidationTest, ItsStateSurvivesAResumeAndItsBestCheckpointIsKept) {
  ASSERT_OK(launch(22));
  ASSERT_OK(launch(100));
  EXPECT_EQ(job->final_step, 40);
  EXPECT_EQ(job->reason, StopReason::kRequested);
  EXPECT_TRUE(monitor->early_stopped());
  EXPECT_EQ(monitor->best_step(), 10);
  EXPECT_EQ(monitor->best_value(), 0.1);
  EXPECT_EQ(monitor->best_metrics().at("top 5\n%"), 10);
  EXPECT_TRUE(std::isnan(monitor->best_metrics().at("unknown")));
  EXPECT_EQ(job->checkpoints(), (Steps{10, 36, 40}));
  EXPECT_EQ(job->stored_w(10), 10);
  EXPECT_EQ(*best_checkpoint(kRunDir, "validation/loss", Best::kLowest, {"checkpoint", fs}),
            "/run/model.ckpt-10");
  EXPECT_EQ(job->points("validation/loss"), (Steps{5, 10, 15, 20, 22, 25, 30, 35, 40}));
}

TEST_F(ValidationTest, ARunThatStoppedEarlyGoesOnOnlyWithMoreRounds) {
  ASSERT_OK(launch(100));
  ASSERT_OK(launch(100));
  EXPECT_EQ(job->iterations, 0);
  EXPECT_TRUE(monitor->early_stopped());
  options.early_stopping_rounds = 35;
  ASSERT_OK(launch(100));
  EXPECT_EQ(job->final_step, 45);
}

TEST_F(ValidationTest, ARunCanGainAndLoseTheMonitor) {
  ASSERT_OK(launch(7, /*validates=*/false));
  ASSERT_OK(launch(17));
  ASSERT_OK(launch(30, /*validates=*/false));
  EXPECT_EQ(job->checkpoints(), (Steps{10, 28, 30}));
}

TEST_F(ValidationTest, AWarmStartDoesNotInheritTheBest) {
  ASSERT_OK(launch(20));
  Trainer tuned(fs);
  tuned.options.checkpoint_dir = "/tuned";
  tuned.options.saver.init_from = kRunDir;
  tuned.options.last_step = 5;
  monitor = tuned.add<ValidationMonitor>([] { return Metrics{{"loss", 9}}; }, options);
  ASSERT_OK(tuned.train());
  EXPECT_EQ(monitor->best_value(), 9);
}

TEST_F(ValidationTest, TwoMonitorsNeedTwoNames) {
  Trainer both;
  both.options.last_step = 5;
  const auto evaluate = [] { return Metrics{{"loss", 1}}; };
  both.add<ValidationMonitor>(evaluate, options);
  both.add<ValidationMonitor>(evaluate, options);
  EXPECT_ERROR(both.open(), kInvalidArgument, "tfckpt_state/validation");
  both.options.hooks.pop_back();
  options.name = "test";
  both.add<ValidationMonitor>(evaluate, options);
  ASSERT_OK(both.train());
  EXPECT_EQ(lines_with(both.events(), "/loss"), (Lines{"validation/loss=1@5", "test/loss=1@5"}));
}

TEST_F(ValidationTest, ALoopThatCannotKeepTheBestIsRefused) {
  Trainer own;
  own.add<ValidationMonitor>([] { return Metrics{}; });
  HookList hooks(own.variables, internal::loop_options_of(own.options));
  ASSERT_OK(hooks.begin());
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(own.variables, "/run/m", own.options.saver));
  EXPECT_ERROR(hooks.after_restore({}, &saver), kFailedPrecondition, "HookList::begin");
}

}  // namespace
}  // namespace tfckpt::test
