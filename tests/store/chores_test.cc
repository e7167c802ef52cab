// Annotating, holding, pruning and rewinding from outside a Saver.

#include <cerrno>
#include <cmath>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "saver/toy_run.h"
#include "support/simulated_file_system.h"

namespace tfckpt::test {
namespace {

using ::testing::HasSubstr;

// "1: pinned; 3: latest".
std::string reasons_in(const ToyRun& run) {
  std::vector<std::string> lines;
  for (const CheckpointInfo& info :
       list_checkpoints(run.dir.path()).value_or(std::vector<CheckpointInfo>()))
    lines.push_back(
        absl::StrCat(info.step.value_or(-1), ": ", absl::StrJoin(info.kept_because, ", ")));
  return absl::StrJoin(lines, "; ");
}

PruneOptions keeping(int count) {
  PruneOptions options;
  options.max_to_keep = count;
  return options;
}

absl::Status evaluate(const ToyRun& run, int64_t step, double accuracy) {
  return annotate_checkpoint(run.prefix(step), {{{"accuracy", accuracy}}});
}

TEST(AnnotateTest, ARunningSaverKeepsTheBestByAnEvaluatorsMetric) {
  ToyRun run;
  run.options.max_to_keep = 1;
  run.options.keep_best = {{"accuracy", 1, Best::kHighest}};
  run.options.hold_until_metric = "accuracy";
  Saver saver = run.open();
  for (int step = 1; step <= 3; ++step) ASSERT_OK(saver.save(step));
  ASSERT_OK(evaluate(run, 1, 0.5));
  ASSERT_OK(evaluate(run, 2, 0.9));
  EXPECT_EQ(reasons_in(run), "1: ; 2: highest accuracy; 3: latest, awaiting accuracy");
  ASSERT_OK(saver.save(4));
  EXPECT_EQ(run.steps_on_disk(), "2 3 4");
  EXPECT_ERROR(evaluate(run, 1, 1), kNotFound, "m-1");
  ASSERT_OK(evaluate(run, 3, NAN));
  ASSERT_OK(saver.save(5));
  EXPECT_EQ(run.steps_on_disk(), "2 4 5");
  EXPECT_ERROR(annotate_checkpoint(run.prefix(5), {{{"", 1}}}), kInvalidArgument, "name");
}

TEST(AnnotateTest, ADeadEvaluatorCostsOnlySoManyCheckpointsAndIsWarnedOf) {
  const LogCapture log;
  ToyRun run;
  run.options.max_to_keep = 1;
  run.options.hold_until_metric = "accuracy";
  run.options.max_held = 2;
  run.train_to(3);
  EXPECT_THAT(log.text(), ::testing::Not(HasSubstr("evaluator")));
  ASSERT_OK(pin_checkpoint(run.prefix(1)));
  run.train_to(9);
  EXPECT_EQ(run.steps_on_disk(), "1 7 8 9");
  EXPECT_THAT(log.text(), HasSubstr("m-2 before it had the metric \"accuracy\""));
}

TEST(PruneTest, WhatEarlierRulesKeepStaysUntilTheyAreForgotten) {
  ToyRun run;
  run.options.keep_checkpoint_every_n_steps = 3;
  run.options.keep_best = {{"accuracy", 1, Best::kHighest}};
  run.train_to(8);
  ASSERT_OK(pin_checkpoint(run.prefix(4)));
  ASSERT_OK(evaluate(run, 5, 0.9));
  PruneOptions options = keeping(1);
  options.dry_run = true;
  ASSERT_OK_AND_ASSIGN(const PruneReport planned, prune_checkpoints(run.dir.path(), options));
  EXPECT_EQ(run.steps_on_disk(), "3 4 5 6 7 8");
  ASSERT_EQ(planned.deleted.size(), 1);
  EXPECT_EQ(planned.deleted[0].prefix, run.prefix(7));
  EXPECT_EQ(planned.freed_bytes, planned.deleted[0].bytes);

  ASSERT_OK(prune_checkpoints(run.dir.path(), keeping(1)));
  EXPECT_EQ(reasons_in(run),
            "3: every 3 steps; 4: pinned; 5: highest accuracy; 6: every 3 steps; 8: latest");
  options = keeping(2);
  options.forget_rules = true;
  ASSERT_OK(prune_checkpoints(run.dir.path(), options));
  EXPECT_EQ(reasons_in(run), "4: pinned; 6: recent; 8: latest");
}

TEST(PruneTest, AFileCountsAsFreedOnlyWhenItsLastNameGoes) {
  const TempDir folder;
  std::vector<float> frozen(100000, 1);
  Variables variables;
  variables.add("frozen", frozen).mark_frozen("frozen");
  {
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, folder / "m"));
    for (int step = 1; step <= 4; ++step) {
      if (step == 3) frozen[0] = 2;
      ASSERT_OK(saver.save(step));
    }
  }
  ASSERT_OK_AND_ASSIGN(const auto all, list_checkpoints(folder.path()));
  EXPECT_EQ(all[0].added_bytes, all[0].bytes);
  EXPECT_EQ(all[1].added_bytes, all[1].bytes - 400000);
  const auto freed_by = [&](int keep) {
    PruneOptions options = keeping(keep);
    options.dry_run = true;
    return prune_checkpoints(folder.path(), options).value().freed_bytes;
  };
  EXPECT_EQ(freed_by(3), all[0].bytes - 400000);
  EXPECT_EQ(freed_by(2), all[0].bytes + all[1].added_bytes);
  const TempDir backup;
  std::filesystem::create_hard_link(folder / "m-1.data-00000-of-00002", backup / "copy");
  EXPECT_EQ(freed_by(2), all[0].bytes + all[1].added_bytes - 400000);
}

TEST(PruneTest, AUsersFileSystemThatTakesUrlsIsNoBucket) {
  std::vector<float> frozen(1000, 1);
  Variables variables;
  variables.add("frozen", frozen).mark_frozen("frozen");
  PruneOptions options;
  options.left_behind = true;
  SaverOptions saving;
  saving.file_system = options.file_system = std::make_shared<SimulatedFileSystem>();
  {
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, "own://disk/run/m", saving));
    for (int step = 1; step <= 2; ++step) ASSERT_OK(saver.save(step));
    ASSERT_OK(saver.rewind_to("own://disk/run/m-1"));
  }
  ASSERT_OK_AND_ASSIGN(const auto all,
                       list_checkpoints("own://disk/run", {"checkpoint", options.file_system}));
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[1].added_bytes, all[1].bytes - 4000);
  ASSERT_OK_AND_ASSIGN(const PruneReport report, prune_checkpoints("own://disk/run", options));
  ASSERT_EQ(report.deleted.size(), 1);
  EXPECT_EQ(report.freed_bytes, all[1].added_bytes);
}

TEST(PruneTest, ASymbolicLinkNeitherFreesNorKeepsAFile) {
  SKIP_ON_WINDOWS("symbolic links");
  ToyRun run;
  run.train_to(3);
  const TempDir other_disk;
  const std::string data = run.prefix(1) + ".data-00000-of-00001";
  const uint64_t moved = std::filesystem::file_size(data);
  std::filesystem::rename(data, other_disk / "data");
  std::filesystem::create_symlink(other_disk / "data", data);
  std::filesystem::create_symlink(run.prefix(2) + ".index", run.dir / "shortcut.txt");
  ASSERT_OK_AND_ASSIGN(const PruneReport report, prune_checkpoints(run.dir.path(), keeping(1)));
  ASSERT_EQ(report.deleted.size(), 2);
  EXPECT_EQ(report.freed_bytes, report.deleted[0].bytes + report.deleted[1].bytes - moved);
}

TEST(PruneTest, ARuleForFewerReleasesTheEarlierRulesBestOnlyOnRequest) {
  ToyRun run;
  run.options.keep_best = {{"accuracy", 3, Best::kHighest}};
  run.train_to(5);
  // A repair must not lose the rule either.
  std::filesystem::remove(run.dir / "checkpoint");
  const LogCapture log;
  ASSERT_OK(repair_checkpoint_state(run.dir.path()));
  for (int step = 1; step <= 4; ++step) ASSERT_OK(evaluate(run, step, step));
  PruneOptions options = keeping(1);
  options.keep_best = {{"accuracy", 1, Best::kHighest}};
  ASSERT_OK(prune_checkpoints(run.dir.path(), options));
  EXPECT_EQ(run.steps_on_disk(), "2 3 4 5");
  options.forget_rules = true;
  ASSERT_OK(prune_checkpoints(run.dir.path(), options));
  EXPECT_EQ(run.steps_on_disk(), "4 5");
}

TEST(PruneTest, WhatItKeepsForGoodStaysThoughItDeletedNothing) {
  ToyRun run;
  run.options.max_to_keep = 3;
  run.train_to(3);
  PruneOptions options = keeping(3);
  options.keep_checkpoint_every_n_steps = 2;
  ASSERT_OK(prune_checkpoints(run.dir.path(), options));
  run.train_to(6);
  EXPECT_EQ(run.steps_on_disk(), "2 4 5 6");
}

// Fails as a user's own FileSystem does, in the system's words.
class FillingDisk final : public SimulatedFileSystem {
 public:
  absl::StatusOr<std::unique_ptr<WritableFile>> create(const std::string& path) override {
    if (is_full) return absl::ResourceExhaustedError(path + ": No space left on device");
    return SimulatedFileSystem::create(path);
  }
  bool is_full = false;
};

TEST(FullDiskTest, TheAdviceComesForAnyFileSystemAndSparesTheBest) {
  ToyRun run;
  const auto fs = std::make_shared<FillingDisk>();
  run.options.file_system = fs;
  run.options.keep_best = {{"loss"}};
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(run.variables, "/run/m", run.options));
  for (int step = 1; step <= 3; ++step) ASSERT_OK(saver.save(step, {{{"loss", step}}}));
  fs->is_full = true;
  EXPECT_ERROR(saver.save(4), kResourceExhausted, "You may delete \"m-2.*\" in");
}

TEST(PruneTest, AFileThatCannotBeRemovedKeepsNoOtherCheckpoint) {
  for (const std::string held : {"/run/m-1.index", "/run/m-1.data-00000-of-00001"}) {
    const LogCapture log;
    ToyRun run;
    const auto fs = std::make_shared<SimulatedFileSystem>();
    run.options.file_system = fs;
    run.options.max_to_keep = 1;
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(run.variables, "/run/m", run.options));
    fs->fail_if(
        [&](const FileOperation& op) {
          return op.kind == FileOperation::kRemove && op.path == held;
        },
        EBUSY);
    for (int step = 1; step <= 3; ++step) ASSERT_OK(saver.save(step));
    EXPECT_THAT(log.text(), HasSubstr(held));
    EXPECT_TRUE(fs->get("/run/m-1.data-00000-of-00001"));
    EXPECT_FALSE(fs->get("/run/m-2.index"));
    EXPECT_FALSE(fs->get("/run/m-2.data-00000-of-00001"));
    fs->clear_faults();
    ASSERT_OK(saver.save(4));
    EXPECT_FALSE(fs->get("/run/m-1.index"));
    EXPECT_FALSE(fs->get("/run/m-1.data-00000-of-00001"));
  }
}

TEST(PruneTest, DeletesNothingInFavourOfADamagedCheckpoint) {
  const LogCapture log;
  ToyRun run;
  run.train_to(4);
  std::filesystem::remove(run.prefix(3) + ".data-00000-of-00001");
  ASSERT_OK(prune_checkpoints(run.dir.path(), keeping(2)));
  EXPECT_EQ(reasons_in(run), "2: recent; 3: left behind; 4: latest");
  std::filesystem::remove(run.prefix(4) + ".data-00000-of-00001");
  EXPECT_ERROR(prune_checkpoints(run.dir.path(), keeping(1)), kFailedPrecondition, "m-4", "repair");
  EXPECT_EQ(run.steps_on_disk(), "2 3 4");
}

TEST(PruneTest, ReadsWhatTheRunWouldGoOnFromBeforeItDeletes) {
  // Step 4 is NaN, which makes 3 the last finite.
  for (const int damaged : {3, 4}) {
    const LogCapture log;
    ToyRun run;
    run.train_to(3);
    SaveOptions diverged;
    diverged.metrics = {{"loss", NAN}};
    ASSERT_OK(run.open().save(4, diverged));
    const std::string data = run.prefix(damaged) + ".data-00000-of-00001";
    std::string bytes = file_contents(data);
    bytes[0] = static_cast<char>(~bytes[0]);
    set_file_contents(data, bytes);

    EXPECT_ERROR(prune_checkpoints(run.dir.path(), keeping(1)), kFailedPrecondition,
                 absl::StrCat("m-", damaged), "checksum", "rewind");
    EXPECT_EQ(run.steps_on_disk(), "1 2 3 4");

    ASSERT_OK(rewind_to_checkpoint(run.prefix(2)));
    PruneOptions options = keeping(1);
    options.left_behind = true;
    ASSERT_OK(prune_checkpoints(run.dir.path(), options));
    EXPECT_EQ(run.steps_on_disk(), "2");
  }
}

TEST(PruneTest, RefusesWhatCouldDeleteTheWrongOnes) {
  const LogCapture log;
  ToyRun run;
  EXPECT_ERROR(prune_checkpoints(run.dir.path(), keeping(1)), kFailedPrecondition, "checkpoint");
  run.train_to(3);
  EXPECT_ERROR(prune_checkpoints(run.dir.path(), keeping(-1)), kInvalidArgument, "max_to_keep");
  PruneOptions options = keeping(1);
  options.keep_best = {{"acuracy"}};
  EXPECT_ERROR(prune_checkpoints(run.dir.path(), options), kNotFound, "acuracy");
  {
    const Saver saver = run.open();
    EXPECT_ERROR(prune_checkpoints(run.dir.path(), keeping(1)), kFailedPrecondition, "Saver");
    EXPECT_ERROR(rewind_to_checkpoint(run.prefix(1)), kFailedPrecondition, "Saver");
  }
  set_file_contents(run.dir / ".tfckpt-checkpoint.ledger", "damage");
  EXPECT_OK(prune_checkpoints(run.dir.path(), keeping(1)));
  options = keeping(1);
  options.forget_rules = true;
  EXPECT_ERROR(prune_checkpoints(run.dir.path(), options), kFailedPrecondition, "pinned");
  EXPECT_EQ(run.steps_on_disk(), "1 2 3");
}

TEST(PruneTest, ThoseWithNoRecordGoOnlyOnRequest) {
  ToyRun run;
  run.options.max_to_keep = 1;
  run.options.keep_checkpoint_every_n_steps = 1;
  run.train_to(3);
  std::filesystem::remove(run.dir / ".tfckpt-checkpoint.ledger");
  PruneOptions options = keeping(2);
  ASSERT_OK(prune_checkpoints(run.dir.path(), options));
  EXPECT_THAT(reasons_in(run), HasSubstr("1: not in the run's record"));
  options.forget_rules = true;
  ASSERT_OK(prune_checkpoints(run.dir.path(), options));
  EXPECT_EQ(reasons_in(run), "2: recent; 3: latest");
}

TEST(RewindTest, TheNextJobResumesThereAndWhatIsLeftBehindCanBePruned) {
  ToyRun run;
  run.train_to(4);
  std::filesystem::remove(run.prefix(1) + ".data-00000-of-00001");
  EXPECT_ERROR(rewind_to_checkpoint(run.prefix(1)), kDataLoss, "m-1");
  std::filesystem::remove(run.prefix(1) + ".index");
  ASSERT_OK(pin_checkpoint(run.prefix(4)));
  ASSERT_OK(rewind_to_checkpoint(run.prefix(2)));
  EXPECT_EQ(run.open().restore_latest().value().step, 2);
  EXPECT_EQ(reasons_in(run), "2: latest; 3: left behind; 4: pinned, left behind");
  PruneOptions options;
  options.left_behind = true;
  ASSERT_OK(prune_checkpoints(run.dir.path(), options));
  EXPECT_EQ(run.steps_on_disk(), "2 4");
}

}  // namespace
}  // namespace tfckpt::test
