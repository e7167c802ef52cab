#include <limits>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "train/trainer.h"

namespace tfckpt::test {
namespace {

class SessionTest : public ::testing::Test, protected Trainer {
 protected:
  LogCapture log;
};

TEST_F(SessionTest, TrainsAndResumesOnARealDisk) {
  const TempDir directory;
  for (const int64_t last : {7, 20}) {
    std::vector<float> weights(3);
    Variables bound;
    bound.add("weights", weights);
    SessionOptions o;
    o.checkpoint_dir = directory.path();
    o.save_checkpoint_steps = 5;
    o.save_summaries_steps = 1;
    o.last_step = last;
    ASSERT_OK_AND_ASSIGN(auto session, MonitoredSession::open(bound, o));
    EXPECT_EQ(session.global_step(), last == 7 ? 0 : 7);
    while (!session.should_stop()) {
      ASSERT_OK(session.run([&](Step& step) { step.scalar("loss", ++weights[1]); }));
    }
    ASSERT_OK(session.close());
    EXPECT_EQ(weights[1], last);
  }
  EXPECT_EQ(*latest_checkpoint(directory.path()), directory / "model.ckpt-20");
  ASSERT_OK_AND_ASSIGN(RunHistory history, read_run(directory.path()));
  EXPECT_TRUE(history.has_graph);
  ASSERT_EQ(history.tags["loss"].points.size(), 20U);
  for (const Series::Point& point : history.tags["loss"].points) EXPECT_EQ(point.value, point.step);
}

TEST_F(SessionTest, SchedulesFallOnMultiplesAlsoAfterAResume) {
  start_at(7);
  options.save_checkpoint_steps = options.save_summaries_steps = 5;
  options.log_step_count_steps = 5;
  options.last_step = 22;
  const auto recorder = add<Recorder>();
  const auto capture = add<CaptureVariable>("w", 5);
  ASSERT_OK(train());
  EXPECT_EQ(recorder->saved, (Steps{10, 15, 20, 22}));
  EXPECT_EQ(points("loss"), (Steps{10, 15, 20}));
  EXPECT_EQ(points("global_step/sec"), (Steps{10, 15, 20}));
  EXPECT_EQ(capture->values().size(), 4U);
  EXPECT_EQ(capture->values().at(15).values<float>()->front(), 15);
  for (const int64_t step : recorder->saved) EXPECT_EQ(stored_w(step), step);
}

TEST_F(SessionTest, AFinishedJobDoesNoStepAndNoSave) {
  start_at(20);
  options.last_step = 20;
  const auto recorder = add<Recorder>();
  ASSERT_OK(train());
  EXPECT_EQ(iterations, 0);
  EXPECT_EQ(reason, StopReason::kLastStep);
  EXPECT_EQ(recorder->saved, Steps{});
}

TEST_F(SessionTest, AFailedStepSavesNothingAndFlushesAtOnce) {
  options.save_checkpoint_steps = 3;
  options.save_summaries_steps = 1;
  options.summary.flush_secs = 1000;
  ASSERT_OK_AND_ASSIGN(auto session, open());
  for (int i = 0; i < 5; ++i) ASSERT_OK(step(session));
  const absl::Status failure = absl::AbortedError("boom");
  EXPECT_EQ(step(session, [&](Step&) { return absl::Status(failure); }), failure);
  EXPECT_EQ(points("loss"), (Steps{1, 2, 3, 4, 5}));
  EXPECT_TRUE(session.should_stop());
  EXPECT_EQ(session.global_step(), 5);
  EXPECT_ERROR(step(session), kFailedPrecondition, "boom");
  EXPECT_OK(session.close());
  EXPECT_EQ(checkpoints(), (Steps{0, 3}));
}

TEST_F(SessionTest, AnExceptionPassesThroughAfterTheFlush) {
  struct Boom {
    int detail;
  };
  for (const std::string place : {"body", "step_begin@4", "step_end@4", "post_step@4"}) {
    SCOPED_TRACE(place);
    Trainer job;
    Lines calls;
    job.options.save_checkpoint_steps = 2;
    job.options.save_summaries_steps = 1;
    job.options.summary.flush_secs = 1000;
    job.options.hooks = {hook_at(place, [](RunContext&) -> absl::Status { throw Boom{42}; })};
    job.add<Recorder>(&calls);
    ASSERT_OK_AND_ASSIGN(auto session, job.open());
    for (int i = 0; i < 3; ++i) ASSERT_OK(job.step(session));
    int detail = 0;
    try {
      job.step(session, [&](Step&) { return place == "body" ? throw Boom{42} : absl::OkStatus(); })
          .IgnoreError();
    } catch (const Boom& boom) {
      detail = boom.detail;
    }
    EXPECT_EQ(detail, 42);
    EXPECT_EQ(lines_with(calls, "post_step@4").size(), 1U);
    EXPECT_GE(job.points("loss").size(), 3U);
    EXPECT_EQ(session.stop_reason(), StopReason::kFailed);
    EXPECT_OK(session.close());
    EXPECT_EQ(job.checkpoints(), (Steps{0, 2}));
  }
}

TEST_F(SessionTest, TheDestructorSavesAndReleasesTheDirectory) {
  for (const int64_t expected : {0, 1}) {
    ASSERT_OK_AND_ASSIGN(auto session, open());
    EXPECT_EQ(session.global_step(), expected);
    const Lines event_files = lines_with(fs->names(kRunDir), "tfevents");
    EXPECT_ERROR(open(), kFailedPrecondition, "/run");
    EXPECT_EQ(lines_with(fs->names(kRunDir), "tfevents"), event_files);
    ASSERT_OK(step(session));
  }
  EXPECT_EQ(checkpoints(), (Steps{0, 1, 2}));
}

TEST_F(SessionTest, VariablesAddedLaterAreSavedAndHooksAddNoneToTheUsers) {
  add<ValidationMonitor>([] { return Metrics{}; });
  ASSERT_OK_AND_ASSIGN(auto session, open());
  variables.add("late", now);
  ASSERT_OK(step(session));
  ASSERT_OK(session.close());
  ReaderOptions reading;
  reading.file_system = fs;
  EXPECT_TRUE(CheckpointReader::open(kRunDir, reading)->has_tensor("late"));
  EXPECT_EQ(variables.views()->size(), 2U);
}

TEST_F(SessionTest, ABoundStepThatTheBodyLeavesAloneIsAdvanced) {
  int32_t counter = 99;
  variables.add("global_step", counter);
  options.last_step = 3;
  ASSERT_OK(train());
  EXPECT_EQ(counter, 3);
  counter = 0;
  options.last_step = 5;
  ASSERT_OK(train());
  EXPECT_EQ(counter, 5);
  EXPECT_EQ(iterations, 5);
}

TEST_F(SessionTest, AnUpdateMaySpanSeveralIterations) {
  use_stride(0);
  options.advance_global_step = false;
  options.last_step = 4;
  options.save_checkpoint_steps = 2;
  options.save_summaries_steps = 1;
  const auto recorder = add<Recorder>();
  ASSERT_OK(train([&](Step&) {
    if (iterations % 3 == 0) ++global_step;
    return absl::OkStatus();
  }));
  EXPECT_EQ(iterations, 12);
  EXPECT_EQ(recorder->saved, (Steps{0, 2, 4}));
  EXPECT_EQ(lines_with(events(), "loss"), (Lines{"loss=0@1", "loss=1@2", "loss=2@3", "loss=3@4"}));
  EXPECT_EQ(lines_with(log, "left the global step").size(), 1U);
}

TEST_F(SessionTest, AStrideCrossesEachMultipleOnce) {
  use_stride(3);
  options.last_step = 20;
  options.save_checkpoint_steps = options.save_summaries_steps = 5;
  const auto recorder = add<Recorder>();
  ASSERT_OK(train());
  EXPECT_EQ(recorder->saved, (Steps{0, 6, 12, 15, 21}));
  EXPECT_EQ(points("loss"), (Steps{3, 6, 12, 15, 21}));
}

TEST_F(SessionTest, AStepThatCannotCountIsRefused) {
  variables.add("global_step", now);
  EXPECT_ERROR(open(), kInvalidArgument, "global_step");

  Trainer backwards;
  backwards.start_at(7);
  backwards.use_stride(-1);
  EXPECT_ERROR(backwards.train(), kFailedPrecondition, "from 7 to 6");

  Trainer narrow;
  int32_t counter = 0;
  narrow.start_at(std::numeric_limits<int32_t>::max());
  narrow.variables.add("global_step", counter);
  EXPECT_ERROR(narrow.train(), kFailedPrecondition, "2147483648", "int32");
}

TEST_F(SessionTest, ExhaustedInputDoesNotCountAsAStep) {
  use_stride(1);
  ASSERT_OK(train([&](Step& step) {
    return step.number() < 4 ? absl::OkStatus() : absl::OutOfRangeError("end of file");
  }));
  EXPECT_EQ(reason, StopReason::kEndOfInput);
  EXPECT_EQ(global_step, 3);
  EXPECT_EQ(checkpoints(), (Steps{0, 3}));
}

TEST_F(SessionTest, AnOutOfRangeFromTheLibraryIsAFailure) {
  const absl::Status own = cast(Tensor::from_values({300}, {}).value(), DType::kInt8).status();
  const absl::Status with_context(own.code(), "batch 4: " + std::string(own.message()) + ", sorry");
  for (const absl::Status& error : {own, with_context}) {
    Trainer trainer;
    trainer.options.last_step = 9;
    EXPECT_ERROR(
        trainer.train([&](Step& step) { return step.number() < 4 ? absl::OkStatus() : error; }),
        kOutOfRange, "300", "int8");
    EXPECT_EQ(trainer.reason, StopReason::kFailed);
    EXPECT_EQ(trainer.checkpoints(), Steps{0});
  }
}

TEST_F(SessionTest, CostlyValuesAreComputedOnlyWhenWanted) {
  options.last_step = 9;
  options.save_summaries_steps = 4;
  add<CaptureVariable>("norm", 6, 0);
  Steps computed;
  ASSERT_OK(train([&](Step& step) {
    step.scalar("norm", [&] {
      computed.push_back(step.number());
      return 0.5F;
    });
    step.histogram("weights", {1.0, 2.0});
    step.image("input", std::vector<uint8_t>(4), {2, 2}, {1});
    step.text("note", "*hello*");
    return absl::OkStatus();
  }));
  EXPECT_EQ(computed, (Steps{1, 4, 6, 8, 9}));
  for (const char* tag : {"norm", "weights", "input/image", "note"}) {
    EXPECT_EQ(points(tag), (Steps{1, 4, 8})) << tag;
  }
}

TEST_F(SessionTest, AnyNamesGiveAGraph) {
  std::vector<float> values(8);
  size_t next = 0;
  for (const char* name : {"w/Adam", "a b", "a:0", "^a", "/a//b/", "模型", "\xff", "_"}) {
    variables.add(name, values[next++]);
  }
  options.last_step = 1;
  ASSERT_OK(train());
  EXPECT_TRUE(read_run(kRunDir, {fs})->has_graph);
}

TEST_F(SessionTest, EpochsReachTheHooks) {
  Lines calls;
  add<Recorder>(&calls);
  ASSERT_OK_AND_ASSIGN(auto session, open());
  ASSERT_OK(session.epoch_begin(3));
  ASSERT_OK(step(session, [&](Step&) {
    EXPECT_ERROR(session.epoch_end(3), kFailedPrecondition, "in a step");
    EXPECT_ERROR(session.close(), kFailedPrecondition, "in a step");
    EXPECT_ERROR(step(session), kFailedPrecondition, "in a step");
    return absl::OkStatus();
  }));
  EXPECT_ERROR(session.epoch_end(4), kInvalidArgument, "epoch_end expected 3 but got 4.");
  ASSERT_OK(session.epoch_end(3));
  EXPECT_EQ(lines_with(calls, "epoch"), (Lines{"epoch_begin@3", "epoch_end@3"}));
}

TEST_F(SessionTest, InitFnRunsOnlyOnAFreshStartAndIsSaved) {
  int calls = 0;
  options.init_fn = [&] {
    w = 100;
    ++calls;
    return absl::OkStatus();
  };
  options.last_step = 1;
  ASSERT_OK(train());
  ASSERT_OK(train());
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(stored_w(0), 100);
}

TEST_F(SessionTest, AWarmStartBeginsAtStepZero) {
  start_at(7);
  use_stride(1);
  options.saver.init_from = kRunDir;
  for (const char* directory : {"/tuned", ""}) {
    w = 0;
    options.checkpoint_dir = directory;
    ASSERT_OK_AND_ASSIGN(const auto session, open());
    EXPECT_EQ(w, 7);
    EXPECT_EQ(session.global_step(), 0);
    EXPECT_EQ(global_step, 0);
  }
}

TEST(SessionStepTest, AWarmStartNeedsNoStepAndAStepMayHaveTensorFlowsSuffix) {
  const LogCapture log;
  const TempDir dir;
  float weight = 5;
  ASSERT_OK_AND_ASSIGN(CheckpointWriter writer, CheckpointWriter::open(dir / "weights"));
  ASSERT_OK(writer.add(Variables().add("w", weight)));
  ASSERT_OK(writer.finish());
  for (const std::string& directory : {dir / "run", std::string()}) {
    weight = 0;
    int64_t step = 9;
    SessionOptions options;
    options.checkpoint_dir = directory;
    options.saver.init_from = dir / "weights";
    options.saver.write_object_graph = true;
    ASSERT_OK_AND_ASSIGN(
        auto session,
        MonitoredSession::open(Variables().add("w", weight).add("global_step:0", step), options));
    ASSERT_OK(session.run([](Step&) {}));
    EXPECT_OK(session.close());
    EXPECT_EQ(weight, 5);
    EXPECT_EQ(step, 1);
  }
  EXPECT_EQ(CheckpointReader::open(dir / "run").value().step().value(), 1);
}

TEST_F(SessionTest, AWorkerWaitsForTheChiefAndWritesNothing) {
  Trainer worker(fs);
  worker.options.is_chief = false;
  worker.options.last_step = 3;
  worker.options.chief_only_hooks = {
      hook_at("begin@0", [](RunContext&) { return absl::InternalError("not for workers"); })};
  const auto capture = worker.add<CaptureVariable>("w");
  std::thread thread([&] { EXPECT_OK(worker.train()); });
  w = 40;
  options.last_step = 0;
  EXPECT_OK(train());
  thread.join();
  EXPECT_EQ(worker.w, 43);
  EXPECT_TRUE(capture->values().empty());
  EXPECT_EQ(checkpoints(), Steps{0});
  EXPECT_EQ(lines_with(fs->names(kRunDir), "tfevents").size(), 1U);
}

TEST_F(SessionTest, RecoveriesAreLimitedAndLeaveOneCurve) {
  options.max_recoveries = 2;
  options.save_checkpoint_steps = 3;
  options.save_summaries_steps = 1;
  EXPECT_ERROR(train([](Step& step) {
                 return step.number() == 6 ? absl::UnavailableError("gone") : absl::OkStatus();
               }),
               kUnavailable, "gone");
  EXPECT_EQ(iterations, 6 + 3 + 3);
  EXPECT_EQ(points("loss"), (Steps{1, 2, 3, 4, 5}));
  EXPECT_EQ(checkpoints(), (Steps{0, 3}));
}

TEST_F(SessionTest, BadOptionsAreRefusedBeforeAnythingIsWritten) {
  options.save_checkpoint_steps = -5;
  EXPECT_ERROR(open(), kInvalidArgument, "save_checkpoint_steps", "-5");
  options.save_checkpoint_steps = 5;
  options.save_summaries_secs = std::numeric_limits<double>::quiet_NaN();
  EXPECT_ERROR(open(), kInvalidArgument, "save_summaries_secs");
  options.save_summaries_secs.reset();
  options.hooks = {nullptr};
  EXPECT_ERROR(open(), kInvalidArgument, "null");
  options.hooks.clear();
  variables.add("w", now);
  EXPECT_ERROR(open(), kInvalidArgument, "\"w\"");
  EXPECT_EQ(fs->names(kRunDir), Lines{});
}

}  // namespace
}  // namespace tfckpt::test
