// A run that goes NaN keeps its last finite checkpoint, and NaN on purpose is left in peace.

#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "saver/toy_run.h"
#include "store/finite.h"
#include "support/simulated_bucket.h"
#include "support/thread_group.h"
#include "tensor/strided_copy.h"
#include "tfckpt/safetensors.h"
#include "tfckpt/strided.h"

namespace tfckpt::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// "3 9(w) 10(w loss)": each step, and what it is marked for.
std::string marks_in(const std::string& directory) {
  std::vector<std::string> words;
  const std::vector<CheckpointInfo> infos = list_checkpoints(directory).value();
  for (const CheckpointInfo& info : infos) {
    words.push_back(absl::StrCat(*info.step));
    if (!info.nan.empty()) words.back() += "(" + absl::StrJoin(info.nan, " ") + ")";
  }
  return absl::StrJoin(words, " ");
}

class NanGuardTest : public ::testing::Test, protected ToyRun {
 protected:
  NanGuardTest() { options.max_to_keep = 2; }

  // Resumes, and saves a step for each letter: "." is finite, "w" has NaN in the weights and "x" in
  // `extra`, "b" in both. With "1" the loss is a number, and with "n" it is NaN.
  void run(std::string_view steps) {
    Saver saver = Saver::open(variables, place + "/m", options).value();
    int64_t step = saver.restore_latest().value().step;
    for (const char letter : steps) {
      set_step(++step);
      if (letter == 'w' || letter == 'b') weights.back() = NAN;
      extra = letter == 'x' || letter == 'b' ? NAN : INFINITY;
      SaveOptions save;
      if (letter == '1' || letter == 'n') save.metrics["loss"] = letter == 'n' ? NAN : 1;
      ASSERT_OK(saver.save(step, save));
    }
  }

  std::string marks() const { return marks_in(place); }
  size_t warnings() const {
    return std::vector<std::string>(absl::StrSplit(log.text(), "allow_nan")).size() - 1;
  }
  absl::StatusOr<std::string> last_finite(const std::vector<std::string>& names) const {
    return internal::find_last_finite(
        internal::RunDirectory::at(nullptr, place, "checkpoint").value(), names);
  }

  LogCapture log;
  std::string place = dir.path();
  float extra = 0;
};

TEST_F(NanGuardTest, KeepsTheLastFiniteCheckpointAcrossRestartsUntilTheRunIsFiniteAgain) {
  run("...wwww");
  EXPECT_EQ(marks(), "3 6(w) 7(w)");
  EXPECT_THAT(log.text(), AllOf(HasSubstr("m-4 has NaN in \"w\""), HasSubstr("m-3, stays")));
  run("www");
  EXPECT_EQ(marks(), "3 9(w) 10(w)");
  EXPECT_TRUE(holds_step(prefix(3), 3));
  EXPECT_EQ(warnings(), 1U);
  run(".");
  EXPECT_EQ(marks(), "10(w) 11");
  run("ww");
  EXPECT_EQ(marks(), "11 12(w) 13(w)");
  EXPECT_EQ(warnings(), 2U);
}

TEST_F(NanGuardTest, AResumeFromNanSaysSoAndARewindEndsIt) {
  run("..www");
  Saver saver = open();
  ASSERT_OK_AND_ASSIGN(const RestoreReport resumed, saver.restore_latest());
  EXPECT_THAT(resumed.nan, ElementsAre("w"));
  EXPECT_THAT(log.text(), HasSubstr("since step 3. To go back, stop it and run `tfckpt rewind"));
  EXPECT_EQ(last_finite({"m-5", "m-4", "m-2"}).value_or(""), "m-2");
  EXPECT_TRUE(saver.rewind_to("m-2").value().nan.empty());
  for (const int step : {6, 7}) ASSERT_OK(saver.save(step));
  EXPECT_EQ(marks(), "4(w) 5(w) 6 7");
}

TEST_F(NanGuardTest, NeedsNoLedger) {
  options.max_to_keep = 3;
  run("...ww");
  std::filesystem::remove(dir / ".tfckpt-checkpoint.ledger");
  run("www");
  EXPECT_EQ(marks(), "3 6(w) 7(w) 8(w)");
  std::filesystem::remove(dir / ".tfckpt-checkpoint.ledger");
  PruneOptions prune;
  prune.max_to_keep = 1;
  prune.forget_rules = true;
  ASSERT_OK(prune_checkpoints(place, prune));
  EXPECT_EQ(marks(), "3 8(w)");
}

TEST_F(NanGuardTest, TakesOverARunThatWentNanUnguarded) {
  options.max_to_keep = 4;
  options.on_nan = OnNan::kIgnore;
  run("...ww");
  EXPECT_EQ(marks(), "2 3 4 5");
  EXPECT_EQ(last_finite({"m-5", "m-4", "m-3", "m-2"}).value_or(""), "m-3");
  EXPECT_ERROR(last_finite({"m-5", "m-4"}), kFailedPrecondition, "m-5", "\"w\"");
  options.max_to_keep = 1;
  options.on_nan = OnNan::kKeepLastFinite;
  run("ww");
  EXPECT_EQ(marks(), "3 7(w)");
  EXPECT_ERROR(last_finite({"m-7"}), kNotFound, "m-7", "\"w\"");
}

TEST_F(NanGuardTest, ADamagedCheckpointIsNotTheOneToKeep) {
  options.max_to_keep = 3;
  run("...w");
  std::filesystem::resize_file(prefix(3) + ".data-00000-of-00001", 10);
  EXPECT_EQ(last_finite({"m-4", "m-3", "m-2"}).value_or(""), "m-2");
  run("www");
  EXPECT_TRUE(holds_step(prefix(2), 2));
}

TEST_F(NanGuardTest, NanFromATensorsFirstSaveAndInfinityAreOnPurpose) {
  options.allow_unused = true;
  run("..");
  variables.add("extra", extra);
  RestoreOptions lenient;
  lenient.allow_missing = true;
  {
    Saver saver = open();
    ASSERT_OK(saver.restore_latest(lenient));
    extra = NAN;
    ASSERT_OK(saver.save(3));
    float late = NAN;
    variables.add("late", late);
    weights[0] = -INFINITY;
    for (const int step : {4, 5}) ASSERT_OK(saver.save(step));
    variables = Variables().add("w", weights).add("extra", extra);
  }
  run("xxx");
  EXPECT_EQ(marks(), "7 8");
  EXPECT_EQ(warnings(), 0U);
  run("ww");
  EXPECT_EQ(marks(), "8 9(w) 10(w)");
  EXPECT_EQ(last_finite({"m-10", "m-9", "m-8"}).value_or(""), "m-8");
}

TEST_F(NanGuardTest, AllowNanReleasesATensorThatGainsItOnPurpose) {
  variables.add("stats/extra", extra);
  run(".xxx");
  EXPECT_EQ(marks(), "1 3(stats/extra) 4(stats/extra)");
  options.allow_nan = {"stats", "lo*"};
  run("xx1n.x");
  EXPECT_EQ(marks(), "9 10");
  EXPECT_EQ(warnings(), 1U);
  EXPECT_EQ(last_finite({"m-10", "m-9"}).value_or(""), "m-10");
}

TEST_F(NanGuardTest, NanThatIsPutUpWithDoesNotHideADivergence) {
  variables.add("extra", extra);
  run(".xxxbbb");
  EXPECT_EQ(marks(), "1 4(extra) 6(extra w) 7(extra w)");
  EXPECT_THAT(log.text(), HasSubstr("m-5 has NaN in more tensors: \"w\""));
  EXPECT_EQ(warnings(), 2U);
  PruneOptions prune;
  prune.max_to_keep = 1;
  prune.forget_rules = true;
  ASSERT_OK(prune_checkpoints(place, prune));
  run("bb");
  EXPECT_EQ(marks(), "1 4(extra) 8(extra w) 9(extra w)");
  // A divergence that takes two saves to spread is one.
  run("..xbbb");
  EXPECT_EQ(marks(), "11 14(extra w) 15(extra w)");
  EXPECT_EQ(warnings(), 3U);
}

TEST_F(NanGuardTest, AMetricCountsOnceItHasHadANumber) {
  run("nn.n");
  run("nn");
  EXPECT_EQ(marks(), "5 6");
  EXPECT_EQ(log.text(), "");
  run("1n1nn");
  run("n");
  EXPECT_EQ(marks(), "9 11(loss) 12(loss)");
  EXPECT_EQ(warnings(), 1U);

  // A loop's last save repeats the step, without the metric.
  Saver saver = open();
  ASSERT_OK(saver.restore_latest());
  ASSERT_OK(saver.save(12));
  EXPECT_EQ(marks(), "9 11(loss) 12(loss)");
}

TEST_F(NanGuardTest, AWarmStartIsComparedWithItsSource) {
  ToyRun source;
  source.train_to(1);
  variables.add("extra", extra);
  options.init_from = source.dir.path();
  options.init_options.allow_missing = true;
  Saver saver = open();
  ASSERT_OK(saver.restore_latest());
  extra = weights[0] = NAN;
  ASSERT_OK(saver.save(1));
  EXPECT_EQ(marks(), "1(w)");
  EXPECT_THAT(log.text(), HasSubstr("no finite checkpoint"));
}

TEST_F(NanGuardTest, AWarmStartIsComparedThroughItsMapping) {
  const TempDir model;
  options.init_from = model.path();
  options.init_options.mapping.rename.names = {{"w", "published.weight"}};
  SafetensorsOptions exporting;
  exporting.mapping = options.init_options.mapping;
  ASSERT_OK(export_safetensors(variables, options.init_from, exporting));
  Saver saver = open();
  ASSERT_OK(saver.restore_latest());
  weights[0] = NAN;
  ASSERT_OK(saver.save(1));
  EXPECT_EQ(marks(), "1(w)");
}

TEST_F(NanGuardTest, TheOnlyFiniteCheckpointIsNotSavedOver) {
  run(".");
  Saver saver = open();
  ASSERT_OK(saver.restore_latest());
  weights[0] = NAN;
  EXPECT_ERROR(saver.save(1), kFailedPrecondition, "\"w\"", "only finite");
  set_step(2);
  ASSERT_OK(saver.save(2));
  weights[0] = NAN;
  for (const int step : {2, 3, 4}) ASSERT_OK(saver.save(step));
  EXPECT_EQ(marks(), "1 3(w) 4(w)");
}

TEST_F(NanGuardTest, ARefusedSaveLeavesNoDataOnADiskOrInABucket) {
  const auto bucket = std::make_shared<SimulatedBucket>();
  options.on_nan = OnNan::kRefuse;
  for (const std::string& where : {dir.path(), bucket->connect("nan") + "/run"}) {
    place = where;
    run(".");
    Saver saver = Saver::open(variables, place + "/m", options).value();
    weights[0] = NAN;
    EXPECT_ERROR(saver.save(2), kFailedPrecondition, "m-2", "\"w\"", "on_nan");
    ASSERT_OK(saver.save_async(3));
    EXPECT_ERROR(saver.wait(), kFailedPrecondition, "m-3");
    const auto files = where == dir.path() ? visible_files(where) : bucket->names("run/");
    for (const std::string& name : files) {
      EXPECT_TRUE(name[0] != 'm' || name[2] == '1') << name;
    }
    set_step(2);
    ASSERT_OK(saver.save(2));
    EXPECT_EQ(marks(), "1 2");
  }
}

TEST_F(NanGuardTest, AMirrorKeepsItTooAfterTheLocalDiskIsLost) {
  const auto bucket = std::make_shared<SimulatedBucket>();
  options.mirror = bucket->connect("nan") + "/run";
  run("..wwww");
  place = dir / "another machine";
  run("www");
  EXPECT_EQ(marks_in(options.mirror), "2 8(w) 9(w)");
  EXPECT_THAT(log.text(), ::testing::Not(HasSubstr("no finite")));
  run("..");
  EXPECT_EQ(marks_in(options.mirror), "10 11");
}

TEST_F(NanGuardTest, NanOnAnyRankCounts) {
  run_ranks(3, [&](const std::shared_ptr<ProcessGroup>& group) {
    std::vector<float> row(2);
    SaverOptions mine = options;
    mine.group = group;
    Variables sliced;
    sliced.add_slice("t", row, {3, 2}, Box::part({3, 2}, 0, group->rank(), 3));
    Saver saver = Saver::open(sliced, dir / "m", mine).value();
    for (int step = 1; step <= 5; ++step) {
      if (step == 3 && group->rank() == 2) row[1] = NAN;
      EXPECT_OK(saver.save_async(step));
    }
  });
  EXPECT_EQ(marks(), "2 4(t) 5(t)");
  EXPECT_EQ(warnings(), 1U);
}

TEST_F(NanGuardTest, FindsItInFrozenAndStridedTensorsWithEveryKindOfSave) {
  constexpr int64_t kRows = 19;
  constexpr int64_t kColumns = 230001;
  std::vector<float> wide(kRows * kColumns);
  std::vector<double> narrow(6);
  const Strided wide_layout{DType::kFloat32, {kRows, kColumns}, {1, kRows}, wide.data()};
  ASSERT_TRUE(
      internal::StridedCopier::of(strided_view("wide", wide_layout).value())->disk_blocks());
  variables.add(strided_source("wide", [&] { return wide_layout; }))
      .add(strided_source("narrow",
                          [&] {
                            return Strided{DType::kFloat64, {2, 3}, {1, 2}, narrow.data()};
                          }))
      .mark_frozen("w");
  options.max_to_keep = 0;
  Saver saver = open();
  ASSERT_OK(saver.save(1));
  wide[wide.size() / 3] = NAN;
  ASSERT_OK(saver.save(2));
  narrow[4] = weights[7] = NAN;
  ASSERT_OK(saver.save_async(3));
  wide[wide.size() / 3] = 0;
  ASSERT_OK(saver.save_overlapped(4));
  ASSERT_OK(saver.wait());
  EXPECT_LT(saver.last_save()->stats.bytes_written, saver.last_save()->stats.bytes);
  EXPECT_EQ(marks(), "1 2(wide) 3(narrow w wide) 4(narrow w)");
}

TEST_F(NanGuardTest, GuardsAMonitoredSession) {
  SessionOptions session_options;
  session_options.checkpoint_dir = place;
  session_options.save_checkpoint_steps = 1;
  session_options.last_step = 6;
  session_options.saver = options;
  ASSERT_OK_AND_ASSIGN(auto session, MonitoredSession::open(variables, session_options));
  while (!session.should_stop()) {
    ASSERT_OK(session.run([&](Step& step) {
      step.run().record_metric("validation", NAN);
      if (step.number() == 3) weights[0] = NAN;
    }));
  }
  ASSERT_OK(session.close());
  EXPECT_EQ(marks(), "2 5(w) 6(w)");
}

}  // namespace
}  // namespace tfckpt::test
