#include <atomic>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "saver/toy_run.h"
#include "support/simulated_file_system.h"

namespace tfckpt::test {
namespace {

std::string history_of(const ToyRun& run) {
  std::string text;
  const std::vector<CheckpointInfo> infos = list_checkpoints(run.dir.path()).value();
  for (const CheckpointInfo& info : infos) {
    text += std::to_string(info.step.value_or(-1)) + (info.listed ? "l" : "") +
            (info.pinned ? "p" : "") + (info.latest ? "*" : "") + (info.status.ok() ? " " : "! ");
  }
  return text;
}

TEST(HistoryTest, TheBestSurvivesRestartsUntilABetterOneComes) {
  ToyRun run;
  run.options.max_to_keep = 1;
  run.options.keep_best = {{"loss", 1, Best::kLowest}};
  const auto save = [&](int64_t step, double loss) {
    SaveOptions options;
    options.metrics = {{"loss", loss}};
    EXPECT_OK(run.open().save(step, options));
  };
  save(1, 0.5);
  save(2, 0.7);
  save(3, 0.9);
  EXPECT_EQ(history_of(run), "1 3l* ");
  EXPECT_EQ(*best_checkpoint(run.dir.path(), "loss", Best::kLowest), run.prefix(1));
  EXPECT_EQ(*best_checkpoint(run.dir.path(), "loss", Best::kHighest), run.prefix(3));
  EXPECT_ERROR(best_checkpoint(run.dir.path(), "los", Best::kLowest), kNotFound, "\"loss\"");
  save(4, 0.1);
  EXPECT_EQ(run.steps_on_disk(), "4");
}

// A run on a simulated disk that keeps two checkpoints, and has saved steps 1 and 2.
class ListingBesideATrainerTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SaverOptions options;
    options.file_system = fs_;
    options.max_to_keep = 2;
    ASSERT_OK_AND_ASSIGN(saver_, Saver::open(Variables().add("w", weight_), "/run/m", options));
    save();
    save();
  }

  void save() { ASSERT_OK(saver_->save(++step_)); }

  // Lists the run, and expects nothing damaged in it.
  std::vector<std::string> listed() {
    DirectoryOptions options;
    options.file_system = fs_;
    const std::vector<CheckpointInfo> infos = list_checkpoints("/run", options).value();
    fs_->clear_faults();
    std::vector<std::string> prefixes;
    for (const CheckpointInfo& info : infos) {
      EXPECT_OK(info.status);
      prefixes.push_back(info.prefix);
    }
    return prefixes;
  }

  const std::shared_ptr<SimulatedFileSystem> fs_ = std::make_shared<SimulatedFileSystem>();
  float weight_ = 1;
  int64_t step_ = 0;
  std::optional<Saver> saver_;
};

TEST_F(ListingBesideATrainerTest, WhatIsDeletedAfterItsNameWasSeenIsNoDamage) {
  save();
  // The state file is the new one, but the folder is listed before step 1 has gone.
  fs_->put("/run/m-1.index", "");
  bool was_listed = false;
  fs_->set_hook([&](const FileOperation& operation) {
    if (was_listed) fs_->erase("/run/m-1.index");
    was_listed |= operation.kind == FileOperation::kList;
    return std::nullopt;
  });
  EXPECT_THAT(listed(), ::testing::ElementsAre("/run/m-2", "/run/m-3"));
}

TEST_F(ListingBesideATrainerTest, ATrainerThatPrunesDuringEveryLookCausesNoDamage) {
  std::atomic<bool> saving = false;
  fs_->set_hook([&](const FileOperation& operation) {
    if (operation.kind == FileOperation::kOpen && !saving &&
        operation.path == "/run/m-" + std::to_string(step_ - 1) + ".index") {
      saving = true;
      save();
      saving = false;
    }
    return std::nullopt;
  });
  listed();
  EXPECT_GT(step_, 9);
}

TEST(HistoryTest, APinHoldsUntilItIsTakenOut) {
  ToyRun run;
  run.options.max_to_keep = 1;
  run.train_to(1);
  ASSERT_OK(pin_checkpoint(run.prefix(1) + ".index"));
  run.train_to(3);
  EXPECT_EQ(history_of(run), "1p 3l* ");

  Saver saver = run.open();
  ASSERT_OK(saver.unpin("m-1"));
  EXPECT_EQ(run.steps_on_disk(), "1 3");
  ASSERT_OK(saver.save(4));
  EXPECT_EQ(run.steps_on_disk(), "4");
}

TEST(HistoryTest, APinnedCheckpointIsNotSavedOver) {
  ToyRun run;
  run.train_to(2);
  Saver saver = run.open();
  ASSERT_OK(saver.pin(run.prefix(2)));
  ASSERT_OK(saver.rewind_to(run.prefix(1)));
  EXPECT_ERROR(saver.save(2), kFailedPrecondition, "m-2", "pinned");
  EXPECT_TRUE(run.holds_step(run.prefix(2), 2));
}

TEST(HistoryTest, RepairListsWhatIsCompleteAndCostsNothingLater) {
  ToyRun run;
  run.train_to(3);
  const std::string sound = file_contents(run.dir / "checkpoint");
  EXPECT_EQ(*repair_checkpoint_state(run.dir.path()), run.prefix(3));
  EXPECT_EQ(file_contents(run.dir / "checkpoint"), sound);

  set_file_contents(run.prefix(3) + ".data-00000-of-00001", "short");
  EXPECT_EQ(history_of(run), "1l 2l 3l*! ");
  std::remove((run.dir / "checkpoint").c_str());
  std::remove((run.dir / ".tfckpt-checkpoint.ledger").c_str());
  EXPECT_EQ(*repair_checkpoint_state(run.dir.path()), run.prefix(2));
  EXPECT_EQ(history_of(run), "1l 2l* 3! ");

  run.options.max_to_keep = 1;
  run.train_to(4);
  EXPECT_EQ(run.steps_on_disk(), "1 2 4");
}

TEST(HistoryTest, UpdateRecordsThePatternOfAShardedV1Checkpoint) {
  ToyRun run;
  run.train_to(1);
  CheckpointState state;
  const std::string pattern = "old-7-" + std::string(5, '?') + "-of-00002";
  state.model_checkpoint_path = run.dir / pattern;
  ASSERT_OK(update_checkpoint_state(run.dir.path(), state));
  EXPECT_EQ(file_contents(run.dir / "checkpoint"), "model_checkpoint_path: \"" + pattern +
                                                       "\"\nall_model_checkpoint_paths: \"" +
                                                       pattern + "\"\n");
}

TEST(HistoryTest, UpdateAndRemoveWorkAsInTensorFlow) {
  ToyRun run;
  run.train_to(2);
  CheckpointState state;
  state.model_checkpoint_path = run.prefix(1);
  ASSERT_OK(update_checkpoint_state(run.dir.path(), state));
  EXPECT_EQ(file_contents(run.dir / "checkpoint"),
            "model_checkpoint_path: \"m-1\"\nall_model_checkpoint_paths: \"m-1\"\n");
  state.all_model_checkpoint_timestamps = {1, 2};
  EXPECT_ERROR(update_checkpoint_state(run.dir.path(), state), kInvalidArgument, "2 timestamps");

  ASSERT_OK(remove_checkpoint(run.prefix(2)));
  EXPECT_EQ(run.steps_on_disk(), "1");
  EXPECT_ERROR(remove_checkpoint(run.prefix(2)), kNotFound, "m-2");
  EXPECT_ERROR(remove_checkpoint(run.dir / "checkpoint"), kNotFound, "no checkpoint");
  const std::filesystem::path folder = run.dir.path();
  EXPECT_OK(get_checkpoint_state(folder));
  EXPECT_OK(get_checkpoint_state(folder, {}));
  EXPECT_ERROR(get_checkpoint_state(folder, "other"), kNotFound, "other");
  EXPECT_ERROR(get_checkpoint_state(folder, std::string_view("other")), kNotFound, "other");
}

TEST(WatcherTest, TimesOutUntilThereIsSomethingNew) {
  ToyRun run;
  WatchOptions options;
  options.timeout_secs = 0.002;
  int asked = 0;
  options.give_up = [&] { return ++asked % 3 == 0; };
  EXPECT_ERROR(wait_for_new_checkpoint(run.dir / "not-yet", "", options), kDeadlineExceeded,
               "not-yet");
  EXPECT_EQ(asked, 3);

  run.train_to(1);
  CheckpointIterator checkpoints(run.dir.path(), options);
  EXPECT_EQ(checkpoints.next()->prefix(), run.prefix(1));
  EXPECT_ERROR(checkpoints.next(), kDeadlineExceeded, run.dir.path());
  run.train_to(3);
  EXPECT_EQ(checkpoints.next()->prefix(), run.prefix(3));
}

TEST(WatcherTest, FollowsATrainerThatPrunes) {
  constexpr int64_t kLast = 30;
  ToyRun run;
  run.options.max_to_keep = 1;
  std::thread trainer([&] { run.train_to(kLast); });
  WatchOptions options;
  options.poll_secs = 0.0002;
  options.timeout_secs = 120;
  CheckpointIterator checkpoints(run.dir.path(), options);
  std::vector<float> weights(100);
  const Restorer restorer(Variables().add("w", weights));
  for (int64_t step = 0; step < kLast && !HasFailure();) {
    const auto reader = checkpoints.next();
    const auto report = reader.ok() ? restorer.restore(*reader) : reader.status();
    EXPECT_OK(report);
    if (!report.ok()) break;
    EXPECT_GT(report->step, step);
    step = report->step;
    EXPECT_EQ(weights, std::vector<float>(100, static_cast<float>(step)));
  }
  trainer.join();
}

TEST(WatcherTest, AnIteratorLeavesItsIntervalBetweenTwoCheckpoints) {
  ToyRun run;
  run.train_to(1);
  WatchOptions options;
  options.min_interval_secs = 0.3;
  CheckpointIterator checkpoints(run.dir.path(), options);
  const auto start = std::chrono::steady_clock::now();
  ASSERT_OK(checkpoints.next());
  run.train_to(2);
  ASSERT_OK(checkpoints.next());
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(300));
}

// Step 1 is the best until step 4, which commits after each of the reader's operations in turn.
TEST(HistoryTest, TheBestIsTheBestBeforeOrAfterACommitThatComesBetween) {
  for (int64_t count = 0;; ++count) {
    const auto fs = std::make_shared<SimulatedFileSystem>();
    ToyRun run;
    run.options.file_system = fs;
    run.options.max_to_keep = 2;
    run.options.keep_best = {{"loss", 1, Best::kLowest}};
    Saver saver = run.open();
    for (int step = 1; step <= 3; ++step) ASSERT_OK(saver.save(step, {{{"loss", step}}}));
    bool hit = false;
    fs->set_hook([&, number = fs->operations() + count](const FileOperation& next) {
      if (next.number == number && !std::exchange(hit, true)) {
        EXPECT_OK(saver.save(4, {{{"loss", 0}}}));
      }
      return std::optional<Fault>();
    });
    ASSERT_OK_AND_ASSIGN(
        const std::string best,
        best_checkpoint(run.dir.path(), "loss", Best::kLowest, {"checkpoint", fs}));
    EXPECT_THAT(best, ::testing::AnyOf(run.prefix(1), run.prefix(4))) << count;
    if (!hit) break;
  }
}

}  // namespace
}  // namespace tfckpt::test
