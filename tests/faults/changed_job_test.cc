// Jobs whose options, step counter or variables are not what they were.

#include <cerrno>
#include <filesystem>
#include <future>
#include <string>
#include <vector>

#include "faults/folder_test.h"
#include "support/simulated_file_system.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/restorer.h"

namespace tfckpt::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ChangedJobTest = FolderTest;

TEST_F(ChangedJobTest, RetentionCarriesOnAcrossRestartsAndOptionChanges) {
  trainer_.options.max_to_keep = 2;
  train(1, 3);
  train(4, 6);
  EXPECT_EQ(held(), "5 6*");
  trainer_.options.max_to_keep = 0;
  train(7, 9);
  trainer_.options.max_to_keep = 2;
  ASSERT_EQ(resume(), "9");
  EXPECT_EQ(held(), "5 6 7 8 9*") << "opening deletes nothing";
  trainer_.options.pad_step_number = true;
  trainer_.options.write_meta_graph = true;
  train(10, 10);
  EXPECT_EQ(held(), "9 10*");
  trainer_.options.pad_step_number = trainer_.options.write_meta_graph = false;
  train(11, 12);
  EXPECT_EQ(held(), "11 12*");
  EXPECT_EQ(visible_files(run_).size(), 5);
}

TEST_F(ChangedJobTest, ARunMayChangeItsStyleOfCheckpointAndItsStateFile) {
  train(1, 1);
  trainer_.options.write_object_graph = true;
  train(2, 2);
  trainer_.options.write_object_graph = false;
  ASSERT_EQ(resume(), "2");
  trainer_.options.latest_filename = "renamed";
  EXPECT_EQ(resume(), "2");
}

TEST_F(ChangedJobTest, AForgottenRestoreDoesNotEraseTheRun) {
  trainer_.options.max_to_keep = 1;
  trainer_.options.keep_checkpoint_every_n_steps = 100;
  train(100, 100);
  train(200, 200);
  const auto original = snapshot(run_);
  for (const SavePath path : kSavePaths) {
    Trainer forgetful(nullptr, in("m"), path);
    ASSERT_OK(forgetful.open());
    EXPECT_ERROR(forgetful.save(1), kFailedPrecondition, "200", "restore_latest");
  }
  EXPECT_TRUE(snapshot(run_) == original);

  std::filesystem::remove(in("checkpoint"));
  ASSERT_OK(trainer_.open());
  EXPECT_ERROR(trainer_.save(1), kFailedPrecondition, "200");

  trainer_.options.allow_earlier_step = true;
  ASSERT_OK(trainer_.open());
  ASSERT_OK(trainer_.train(1, 2));
  EXPECT_EQ(held(), "2* [100] [200]");
}

TEST_F(ChangedJobTest, OtherValuesAtTheSameStepDoNotInheritItsMetrics) {
  trainer_.options.allow_earlier_step = true;
  ASSERT_OK(trainer_.start());
  ASSERT_OK(trainer_.save(5, 0, {{{"loss", 0.1}}, false}));
  ASSERT_OK(trainer_.save(5));
  ASSERT_OK(trainer_.save(6));
  EXPECT_EQ(held(), "5=0.1 6*");
  ASSERT_OK(trainer_.open());
  ASSERT_OK(trainer_.save(5, 1));
  EXPECT_EQ(held(), "5'* [6]");
}

TEST_F(ChangedJobTest, ALostOrGarbledLedgerCostsNoCheckpoint) {
  for (const std::string text : {"", "\xff\xff garbage", "removed"}) {
    trainer_.stop();
    std::filesystem::remove_all(run_);
    trainer_.options.max_to_keep = 2;
    ASSERT_OK(trainer_.start());
    ASSERT_OK(trainer_.save(1, 0, {{}, true}));
    ASSERT_OK(trainer_.train(2, 3));
    trainer_.stop();
    for (const auto& [name, bytes] : snapshot(run_)) {
      if (name.front() != '.') continue;
      set_file_contents(in(name), text);
      if (text == "removed") std::filesystem::remove(in(name));
    }
    train(4, 4);
    // What cannot be read may have been a pin.
    EXPECT_EQ(held(), text == "removed" ? "[1] 3 4*" : "[1] [2] 3 4*");
  }
}

TEST_F(ChangedJobTest, ALedgerFromAnEarlierBackupCostsNoCheckpoint) {
  trainer_.options.max_to_keep = 3;
  train(1, 4);
  const auto backup = snapshot(run_);
  train(5, 6);
  for (const auto& [name, bytes] : backup) {
    if (name.front() == '.') set_file_contents(in(name), bytes);
  }
  ASSERT_EQ(resume(), "6");
  ASSERT_OK(trainer_.save(7));
  EXPECT_EQ(held(), "5 6 7*");
}

TEST_F(ChangedJobTest, APrunedCheckpointThatIsCopiedBackIsLeftAlone) {
  trainer_.options.max_to_keep = 1;
  train(1, 1);
  const auto backup = snapshot(run_);
  train(2, 2);
  for (const auto& [name, bytes] : backup) {
    if (name.front() == 'm') set_file_contents(in(name), bytes);
  }
  train(3, 4);
  EXPECT_EQ(held(), "[1] 4*");
}

TEST_F(ChangedJobTest, AllMissingNamesAreListedAtOnceAndNothingChanges) {
  train(1, 1);
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(run_));
  EXPECT_OK(reader.get_tensor("weights:0"));

  std::vector<uint8_t> weights(600, 7);
  std::vector<uint8_t> bakbone(300, 7);
  float yy = 7;
  Variables variables;
  variables.add("weights", weights).add("bakbone", bakbone).add("yy", yy);
  EXPECT_ERROR(Restorer(variables).restore(run_), kNotFound, "bakbone", "yy", "backbone", "m-1");
  EXPECT_EQ(weights, std::vector<uint8_t>(600, 7));

  RestoreOptions options;
  options.allow_missing = true;
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, Restorer(variables, options).restore(run_));
  EXPECT_THAT(report.missing, ElementsAre("bakbone", "yy"));
  EXPECT_THAT(report.unused, ElementsAre("backbone", "version"));
  options.rename.names = {{"bakbone", "backbone"}};
  ASSERT_OK_AND_ASSIGN(const RestoreReport renamed, Restorer(variables, options).restore(run_));
  EXPECT_THAT(renamed.restored, ElementsAre("bakbone", "weights"));
}

TEST_F(ChangedJobTest, TheErrorForANewVariableSaysHowToAddIt) {
  train(1, 1);
  float added = 0;
  trainer_.model().variables().add("added", added);
  EXPECT_ERROR(trainer_.start(), kNotFound, "\"added\"", "mark it as optional");
  trainer_.model().variables().mark_optional("added");
  EXPECT_EQ(resume(), "1");
}

TEST_F(ChangedJobTest, AMisspeltMetricIsWarnedOfOnceWhenPruningStarts) {
  trainer_.options.max_to_keep = 2;
  trainer_.options.keep_best = {{"loss"}, {"acuracy"}};
  const SaveOptions measured = {{{"loss", 1}, {"accuracy", 1}}};
  ASSERT_OK(trainer_.start());
  ASSERT_OK(trainer_.train(1, 3));
  EXPECT_EQ(log_.text(), "") << "an evaluation may be to come";

  ASSERT_OK(trainer_.save(4, 0, measured));
  const std::string warning = log_.text();
  EXPECT_THAT(warning, HasSubstr("the best by \"acuracy\""));
  EXPECT_THAT(warning, HasSubstr("only \"accuracy\""));
  EXPECT_THAT(warning, ::testing::Not(HasSubstr("the best by \"loss\"")));
  for (int step = 5; step <= 8; ++step) ASSERT_OK(trainer_.save(step, 0, measured));
  EXPECT_EQ(log_.text(), warning);
}

TEST_F(ChangedJobTest, OnlyTheStepMayChangeItsWidth) {
  int32_t narrow = 1;
  std::vector<float> w(100, 2);
  Variables saved;
  saved.add("global_step", narrow).add("w", w);
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(saved, in("m")));
  ASSERT_OK(saver.save(1));

  int64_t wide = 0;
  ASSERT_OK(Restorer(Variables().add("global_step", wide)).restore(run_));
  EXPECT_EQ(wide, 1);
  std::vector<float> three(3);
  EXPECT_ERROR(Restorer(Variables().add("w", three)).restore(run_), kInvalidArgument, "\"w\"",
               "[100]", "[3]");
  std::vector<int32_t> same_size(100);
  EXPECT_ERROR(Restorer(Variables().add("w", same_size)).restore(run_), kInvalidArgument, "\"w\"",
               "float32", "int32");
  EXPECT_EQ(same_size, std::vector<int32_t>(100));
}

TEST_F(ChangedJobTest, ASlowBackgroundSaveStoresTheValuesAsOfTheCall) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  Trainer trainer(fs, "/run/m");
  ASSERT_OK(trainer.start());
  std::promise<void> scribbled;
  fs->set_hook([done = scribbled.get_future().share()](const FileOperation& operation) {
    if (operation.kind == FileOperation::kWrite) done.wait();
    return std::nullopt;
  });
  trainer.model().set(1, 0);
  EXPECT_OK(trainer.saver().save_async(1));
  trainer.model().scribble();
  scribbled.set_value();
  trainer.stop();
  EXPECT_EQ(text_of(survey(fs, "/run")), "1*") << "the destructor waits";

  ASSERT_OK(trainer.start());
  fs->fail_if([](const FileOperation& operation) { return operation.is_sync(); }, ENOSPC);
  trainer.model().set(2, 0);
  ASSERT_OK(trainer.saver().save_async(2));
  EXPECT_ERROR(trainer.saver().wait(), kResourceExhausted, "No space left");
  ASSERT_OK(trainer.saver().save_async(2));
  trainer.stop();
  EXPECT_THAT(log_.text(), HasSubstr("No space left"));
}

}  // namespace
}  // namespace tfckpt::test
