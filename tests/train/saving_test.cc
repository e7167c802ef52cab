// Background saves, and what happens when the disk fails.

#include <cerrno>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "train/trainer.h"

namespace tfckpt::test {
namespace {

class SavingTest : public ::testing::Test, protected Trainer {
 protected:
  void fail_writes_to(const std::string& part) {
    fs->fail_if(
        [part](const FileOperation& op) {
          return op.kind == FileOperation::kWrite && absl::StrContains(op.path, part);
        },
        ENOSPC);
  }

  static void wait_until_idle(MonitoredSession& session) {
    while (session.context().saver()->saving()) std::this_thread::yield();
  }

  LogCapture log;
  std::shared_ptr<Recorder> recorder = add<Recorder>();
};

TEST_F(SavingTest, AHookThatSavesWhenDueKeepsToTheBudget) {
  options.hooks.push_back(CheckpointSaverHook::when_due());
  options.background_saves = false;
  options.saver.clock = [this] { return now; };
  options.saver.on_commit = [this](const SaveReport&) { now += 0.25; };
  options.last_step = 30;
  ASSERT_OK(train());
  EXPECT_EQ(recorder->saved, (Steps{0, 2, 15, 28, 30}));
}

TEST_F(SavingTest, ABoundAloneChoosesTheSaversSchedule) {
  options.save_checkpoint_steps.reset();
  options.saver.schedule.max_secs = 5;
  options.background_saves = false;
  options.saver.clock = [this] { return now; };
  options.saver.on_commit = [this](const SaveReport&) { now += 0.25; };
  options.last_step = 13;
  ASSERT_OK(train());
  EXPECT_EQ(recorder->saved, (Steps{0, 2, 7, 12, 13}));
}

TEST_F(SavingTest, TrainingGoesOnDuringASaveAndTheNextOneWaits) {
  start_at(1);
  SlowSave slow(*fs, 4);
  options.save_checkpoint_steps = 4;
  options.last_step = 9;
  ASSERT_OK(train([&](Step& step) {
    if (step.number() == 8) {
      EXPECT_EQ(recorder->saved, Steps{});
      slow.release();
    }
    return absl::OkStatus();
  }));
  EXPECT_EQ(recorder->saved, (Steps{4, 8, 9}));
  EXPECT_EQ(stored_w(4), 4);
}

TEST_F(SavingTest, ABasenameThatStartsWithASlashStaysInTheDirectory) {
  start_at(1);
  options.checkpoint_basename = "/" + options.checkpoint_basename;
  ASSERT_OK_AND_ASSIGN(auto session, open());
  EXPECT_EQ(session.global_step(), 1);
  ASSERT_OK(step(session));
  ASSERT_OK(session.close());
  EXPECT_EQ(stored_w(2), 2);
}

TEST_F(SavingTest, ASaveDueByStepsIsSkippedOnlyOnRequest) {
  start_at(1);
  SlowSave slow(*fs, 2);
  add<CheckpointSaverHook>(every_steps(2), CheckpointSaverOptions{{}, /*skip_when_busy=*/true});
  ASSERT_OK_AND_ASSIGN(auto session, open());
  while (session.global_step() < 6) ASSERT_OK(step(session));
  slow.release();
  wait_until_idle(session);
  ASSERT_OK(step(session));
  EXPECT_EQ(recorder->saved, Steps{2});
  ASSERT_OK(step(session));
  ASSERT_OK(session.close());
  EXPECT_EQ(recorder->saved, (Steps{2, 8}));
}

TEST_F(SavingTest, ASaveDueBySecondsIsPutOffWhileAnotherIsInFlight) {
  start_at(1);
  SlowSave slow(*fs, 4);
  options.save_checkpoint_secs = 3;
  ASSERT_OK_AND_ASSIGN(auto session, open());
  while (session.global_step() < 10) ASSERT_OK(step(session));
  slow.release();
  wait_until_idle(session);
  while (session.global_step() < 12) ASSERT_OK(step(session));
  ASSERT_OK(session.close());
  EXPECT_EQ(recorder->saved, (Steps{4, 11, 12}));
}

TEST_F(SavingTest, StepsAndSecondsCanBeCombined) {
  options.background_saves = false;
  options.save_checkpoint_steps = 10;
  options.save_checkpoint_secs = 7;
  options.last_step = 21;
  ASSERT_OK(train());
  EXPECT_EQ(recorder->saved, (Steps{0, 7, 10, 17, 20, 21}));
}

TEST_F(SavingTest, WithNoIntervalTheFirstAndLastStepAreStillSaved) {
  options.save_checkpoint_steps = 0;
  options.last_step = 700;
  ASSERT_OK(train());
  EXPECT_EQ(recorder->saved, (Steps{0, 700}));
}

TEST_F(SavingTest, TheLastStepAndItsCurveSurviveAPowerCutBeforeClose) {
  options.last_step = 3;
  options.save_summaries_steps = 1;
  ASSERT_OK_AND_ASSIGN(auto session, open());
  while (!session.should_stop()) ASSERT_OK(step(session));
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Trainer rebooted(std::make_shared<SimulatedFileSystem>(FileSystemFeatures{},
                                                                 fs->disk().after_power_cut(seed)));
    EXPECT_EQ(rebooted.listed(), (Steps{0, 3}));
    EXPECT_EQ(rebooted.stored_w(3), 3);
    EXPECT_EQ(rebooted.points("loss"), (Steps{1, 2, 3}));
  }
}

TEST_F(SavingTest, AFailedSaveIsReturnedOnceAndTheSessionCanGoOn) {
  fail_writes_to("ckpt-2.");
  options.save_checkpoint_steps = 2;
  options.last_step = 5;
  ASSERT_OK_AND_ASSIGN(auto session, open());
  int errors = 0;
  while (!session.should_stop()) {
    const absl::Status status = step(session);
    if (status.ok()) continue;
    EXPECT_ERROR(status, kResourceExhausted, "ckpt-2");
    ++errors;
  }
  EXPECT_OK(session.close());
  EXPECT_EQ(errors, 1);
  EXPECT_EQ(recorder->saved, (Steps{0, 4, 5}));
}

TEST_F(SavingTest, CloseTriesAgainWhenTheLastSaveFailed) {
  options.last_step = 1;
  ASSERT_OK_AND_ASSIGN(auto session, open());
  fail_writes_to("ckpt-1.");
  EXPECT_ERROR(step(session), kResourceExhausted, "ckpt-1");
  fs->clear_faults();
  EXPECT_OK(session.close());
  EXPECT_EQ(checkpoints(), (Steps{0, 1}));
}

TEST_F(SavingTest, AnErrorBeforeASaveVetoesItAndOneAfterItCostsNothing) {
  for (const std::string call : {"before_save@2", "after_save@2"}) {
    Trainer job;
    job.options.save_checkpoint_steps = 2;
    job.options.hooks = {hook_at(call, [](RunContext&) { return absl::InternalError("no"); })};
    EXPECT_ERROR(job.train(), kInternal, "no");
    EXPECT_EQ(job.checkpoints().back(), call == "before_save@2" ? 0 : job.final_step) << call;
  }
}

TEST_F(SavingTest, ASummaryErrorIsLoggedOnceAndReturnedAtClose) {
  options.last_step = 6;
  options.save_checkpoint_steps = options.save_summaries_steps = 1;
  ASSERT_OK_AND_ASSIGN(auto session, open());
  fail_writes_to("tfevents");
  while (!session.should_stop()) ASSERT_OK(step(session));
  EXPECT_ERROR(session.close(), kResourceExhausted, "tfevents");
  EXPECT_EQ(checkpoints().back(), 6);
  EXPECT_EQ(lines_with(log, "training goes on").size(), 1U);
}

TEST_F(SavingTest, ASummaryErrorStopsTrainingOnRequestAndCostsNoStep) {
  options.stop_on_summary_error = true;
  options.last_step = 6;
  options.save_summaries_steps = 3;
  EXPECT_ERROR(train([](Step& step) {
                 if (step.number() > 1) step.image("picture", {1.0}, {2, 2});
                 return absl::OkStatus();
               }),
               kInvalidArgument, "picture");
  EXPECT_EQ(checkpoints(), (Steps{0, 3}));
}

TEST_F(SavingTest, TheLastStepIsSavedUnderAScheduleOfOnesOwn) {
  struct AtPowersOfTwo : Hook {
    bool schedules_saves() const override { return true; }
    absl::Status post_step(Step& step) override {
      if ((step.number() & (step.number() - 1)) != 0) return absl::OkStatus();
      step.run().record_metric("half", static_cast<double>(step.number()) / 2);
      step.run().request_save();
      return absl::OkStatus();
    }
  };
  add<AtPowersOfTwo>();
  options.last_step = 6;
  ASSERT_OK(train());
  EXPECT_EQ(checkpoints(), (Steps{1, 2, 4, 6}));
  EXPECT_EQ(stored_w(6), 6);
  EXPECT_EQ(best_checkpoint(kRunDir, "half", Best::kHighest, {"checkpoint", fs}).value(),
            "/run/model.ckpt-4");
}

TEST_F(SavingTest, ALoopWithASaverButNoScheduleSavesItsLastStep) {
  HookList hooks(variables);
  ASSERT_OK(hooks.begin());
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, "/run/model.ckpt", options.saver));
  ASSERT_OK(hooks.after_restore({}, &saver));
  ASSERT_OK(hooks.step_begin(1));
  ASSERT_OK(hooks.step_end(1));
  ASSERT_OK(hooks.post_step());
  ASSERT_OK(hooks.end());
  EXPECT_EQ(checkpoints(), Steps{1});
}

TEST_F(SavingTest, HooksWorkInALoopOfOnesOwn) {
  for (const int64_t last : {7, 12}) {
    float weight = 0;
    Variables bound;
    bound.add("w", weight);
    LoopOptions loop;
    loop.hooks = get_default_monitors("loss", 4);
    loop.hooks.push_back(std::make_shared<CheckpointSaverHook>(every_steps(5)));
    loop.last_step = last;
    HookList hooks(bound, loop);
    SaverOptions saving = options.saver;
    saving.max_to_keep = 0;
    ASSERT_OK(hooks.begin(&saving));
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(bound, "/run/model.ckpt", saving));
    ASSERT_OK_AND_ASSIGN(const RestoreReport restored, saver.restore_latest());
    SummaryWriterOptions writing;
    writing.file_system = fs;
    ASSERT_OK_AND_ASSIGN(SummaryWriter writer, SummaryWriter::open(kRunDir, writing));
    ASSERT_OK(hooks.after_restore(restored, &saver, &writer));
    for (int64_t step = restored.step + 1; !hooks.should_stop(); ++step) {
      ASSERT_OK(hooks.step_begin(step));
      hooks.step().scalar("loss", ++weight);
      ASSERT_OK(hooks.step_end(step));
      ASSERT_OK(hooks.post_step());
    }
    ASSERT_OK(hooks.end());
  }
  EXPECT_EQ(checkpoints(), (Steps{0, 5, 7, 10, 12}));
  EXPECT_EQ(points("loss"), (Steps{1, 4, 7, 8, 12}));
  EXPECT_EQ(lines_with(log, "Step "),
            (Lines{"Step 1: loss = 1.0", "Step 7: loss = 7.0", "Step 12: loss = 12.0"}));
}

TEST_F(SavingTest, ALoopThatEndsInsideAStepSavesNothing) {
  start_at(1);
  options.hooks = {std::make_shared<CheckpointSaverHook>(every_steps(100))};
  HookList hooks(variables, internal::loop_options_of(options));
  ASSERT_OK(hooks.begin());
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, "/run/model.ckpt", options.saver));
  ASSERT_OK(hooks.after_restore(*saver.restore_latest(), &saver));
  ASSERT_OK(hooks.step_begin(2));
  ASSERT_OK(hooks.step_end(2));
  ASSERT_OK(hooks.post_step());
  ASSERT_OK(hooks.step_begin(3));
  ASSERT_OK(hooks.end());
  EXPECT_EQ(checkpoints(), Steps{1});
}

}  // namespace
}  // namespace tfckpt::test
