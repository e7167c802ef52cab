// What restore_latest() makes of whatever a directory holds.

#include <cerrno>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "faults/folder_test.h"
#include "support/simulated_file_system.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/checkpoint_writer.h"

namespace tfckpt::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ResumingTest = FolderTest;

TEST_F(ResumingTest, AnEmptyFolderIsAFreshOrWarmStart) {
  ASSERT_OK_AND_ASSIGN(const RestoreReport fresh, trainer_.start());
  EXPECT_EQ(fresh.step, 0);
  EXPECT_EQ(fresh.prefix, "");
  ASSERT_OK(trainer_.save(7));

  Trainer warm(nullptr, temp_ / "warm/m");
  warm.options.init_from = run_;
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, warm.start());
  EXPECT_EQ(report.step, 0);
  EXPECT_EQ(report.prefix, "");
  EXPECT_EQ(warm.model().version(), "7");
  ASSERT_OK(warm.save(1));
  EXPECT_EQ(resume(warm), "1");
}

TEST_F(ResumingTest, AFirstSaveThatNeverCommittedIsAFreshStart) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  Trainer trainer(fs, "/run/m");
  ASSERT_OK(trainer.start());
  fs->set_hook([&](const FileOperation& operation) {
    if (operation.kind != FileOperation::kRename || operation.path != "/run/checkpoint") {
      return std::optional<Fault>();
    }
    fs->stop_after(0);
    return std::optional(Fault{EIO});
  });
  ASSERT_FALSE(trainer.save(5).ok());
  fs->restart();
  ASSERT_TRUE(fs->get("/run/m-5.index"));
  EXPECT_EQ(resume(trainer), "fresh");
  ASSERT_OK(trainer.save(1));
  EXPECT_EQ(text_of(survey(fs, "/run")), "1*");
}

TEST_F(ResumingTest, AStateFileOfAnotherPrefixIsNoFreshStart) {
  train(1, 2);
  Trainer other(nullptr, in("model.ckpt"));
  EXPECT_ERROR(other.start(), kFailedPrecondition, "m-2", "init_from", "latest_filename");

  // A job that saves all the same deletes nothing of the first, which can still resume.
  other.options.max_to_keep = 1;
  ASSERT_OK(other.open());
  ASSERT_OK(other.train(3, 5));
  other.stop();
  EXPECT_EQ(held(), "1 2 5*");
  EXPECT_EQ(resume(), "2");
}

TEST_F(ResumingTest, AnEditedStateFileIsObeyedWhateverTheEditor) {
  const std::string first_line = "model_checkpoint_path: \"m-2\"";
  std::string utf16 = "\xff\xfe";
  for (const char c : first_line + "\r\n") utf16.append({c, '\0'});
  const std::string edits[] = {
      first_line,
      first_line +
          "\nall_model_checkpoint_paths: \"m-1\"\nall_model_checkpoint_paths: \"m-2\"\n"
          "all_model_checkpoint_paths: \"m-3\"\n",
      first_line +
          "\nall_model_checkpoint_paths: [\"m-1\", \"m-2\"]\n"
          "all_model_checkpoint_timestamps: 5\n",
      "\xef\xbb\xbf" + first_line + "\r\n",
      utf16,
      "# model_checkpoint_path: \"m-3\"\n\n\tmodel_checkpoint_path : 'm-2' ;\n\n",
      "model_checkpoint_path: \"m-3\"\n" + first_line,
      "model_checkpoint_path: \"m-2.index\"\n",
      state_naming({in("m-2")}),
  };
  for (const std::string& edit : edits) {
    SCOPED_TRACE(edit);
    trainer_.stop();
    std::filesystem::remove_all(run_);
    trainer_.options.max_to_keep = 5;
    train(1, 4);
    set_file_contents(in("checkpoint"), edit);
    EXPECT_EQ(text_of(latest_checkpoint(run_)), in("m-2"));
    trainer_.options.max_to_keep = 1;
    ASSERT_EQ(resume(), "2");
    ASSERT_OK(trainer_.save(3, 1));
    EXPECT_THAT(held(), ::testing::EndsWith("3'* [4]"));
    EXPECT_EQ(resume(), "3'");
  }
}

TEST_F(ResumingTest, ALostOrGarbledStateFileGivesWayToTheHighestStep) {
  const std::string texts[] = {"",
                               std::string(80, '\0'),
                               "model_checkpoint_path: \"m-",
                               "\n\n",
                               "all_model_checkpoint_timestamps: 1\n",
                               "<<<<<<< HEAD\nmodel_checkpoint_path: \"m-9\"\n=======\n",
                               "removed"};
  for (const std::string& text : texts) {
    SCOPED_TRACE(text);
    trainer_.stop();
    std::filesystem::remove_all(run_);
    train(8, 11);
    std::filesystem::resize_file(shard(11), 10);
    set_file_contents(in("checkpoint"), text);
    if (text == "removed") {
      std::filesystem::remove(in("checkpoint"));
    } else {
      EXPECT_ERROR(get_checkpoint_state(run_), kDataLoss, in("checkpoint"));
    }
    EXPECT_EQ(text_of(latest_checkpoint(run_)), in("m-10"));
    const LogCapture log;
    ASSERT_EQ(resume(), "10");
    EXPECT_THAT(log.text(), HasSubstr(in("checkpoint")));
    ASSERT_OK(trainer_.save(12));
    EXPECT_EQ(held(), "8 9 10 [11!] 12*");
  }
}

TEST_F(ResumingTest, ADownloadedModelIsFoundWithoutAStateFile) {
  train(9, 10);
  for (const auto& [name, bytes] : snapshot(run_)) {
    if (!absl::StartsWith(name, "m-")) std::filesystem::remove(in(name));
  }
  const auto original = snapshot(run_);
  EXPECT_EQ(text_of(stored_version(nullptr, run_)), "10");
  EXPECT_TRUE(snapshot(run_) == original) << "reading writes nothing";
  EXPECT_EQ(resume(), "10");
}

TEST_F(ResumingTest, ARemovedNewestCheckpointFallsBackAndSaysSo) {
  train(1, 3);
  ASSERT_OK(remove_checkpoint(in("m-3")));
  EXPECT_EQ(text_of(latest_checkpoint(run_)), in("m-2"));
  EXPECT_THAT(log_.text(), HasSubstr("m-3"));
  EXPECT_EQ(resume(), "2");
  ASSERT_OK(trainer_.save(3, 1));
  EXPECT_EQ(held(), "1 2 3'*");
}

TEST_F(ResumingTest, OnlyDamagedCheckpointsAreNeverAFreshStart) {
  train(1, 2);
  flip_byte(shard(1), 500);
  flip_byte(shard(2), 500);
  trainer_.options.init_from = data_path("tensorflow/basic");
  for (int round = 0; round < 2; ++round) {
    EXPECT_ERROR(trainer_.start(), kDataLoss, "m-1", "m-2");
    EXPECT_ERROR(trainer_.save(3), kFailedPrecondition, "restore");
    std::filesystem::remove(in("checkpoint"));
  }
}

TEST_F(ResumingTest, AStateFileWhoseCheckpointsAreAllGoneIsNoFreshStart) {
  train(1, 1);
  ASSERT_OK(remove_checkpoint(in("m-1")));
  EXPECT_FALSE(trainer_.start().ok());
  EXPECT_THAT(resume(), HasSubstr("m-1"));
}

TEST_F(ResumingTest, AnUnreadableCheckpointIsNotPassedOver) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  Trainer trainer(fs, "/run/m");
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.train(1, 2));
  for (const char* file : {"m-2.index", "m-2.data", "/checkpoint"}) {
    fs->fail_if([=](const FileOperation& op) { return absl::StrContains(op.path, file); }, EACCES);
    EXPECT_ERROR(trainer.start(), kPermissionDenied, file, "Permission denied");
  }
  fs->clear_faults();
  EXPECT_EQ(resume(trainer), "2");
}

TEST_F(ResumingTest, AChangedModelIsNotPassedOver) {
  train(1, 1);
  Trainer wider(nullptr, in("m"), SavePath::kSync, 700);
  ASSERT_OK(wider.open());
  ASSERT_OK(wider.save(2));
  wider.stop();
  EXPECT_ERROR(trainer_.start(), kInvalidArgument, "weights", "[700]", "[600]", "m-2");
  trainer_.stop();

  float added = 0;
  wider.model().variables().add("added", added);
  EXPECT_ERROR(wider.start(), kNotFound, "added", "m-2");
}

TEST_F(ResumingTest, TensorsThatTheNextSaveWouldDropNeedConsent) {
  Trainer fuller(nullptr, in("m"));
  float momentum = 0;
  fuller.model().variables().add("momentum", momentum);
  ASSERT_OK(fuller.start());
  ASSERT_OK(fuller.save(1));
  fuller.stop();

  EXPECT_THAT(resume(), ::testing::AllOf(HasSubstr("momentum"), HasSubstr("allow_unused")));
  trainer_.options.allow_unused = true;
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, trainer_.start());
  EXPECT_THAT(report.unused, ElementsAre("momentum"));
}

TEST_F(ResumingTest, AnObjectBasedCheckpointWithoutAStepResumesAtZero) {
  std::filesystem::copy(data_path("tensorflow/object_keras"), run_);
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(run_));
  ASSERT_EQ(reader.step().value_or(0), std::nullopt);
  std::vector<float> values;
  Variables variables;
  for (const StoredTensor& tensor : reader.tensors()) {
    if (tensor.dtype != DType::kFloat32 || !values.empty()) continue;
    values.resize(tensor.bytes / sizeof(float));
    variables.add(tensor.name, values, tensor.shape);
  }
  SaverOptions options;
  options.allow_unused = true;
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, in("ckpt"), options));
  ASSERT_OK_AND_ASSIGN(const RestoreReport report, saver.restore_latest());
  EXPECT_EQ(report.prefix, in("ckpt-1"));
  EXPECT_EQ(report.step, 0);
  EXPECT_THAT(log_.text(), HasSubstr("global_step"));
  ASSERT_OK(saver.save(0));
  EXPECT_EQ(text_of(latest_checkpoint(run_)), in("ckpt-0"));
  ASSERT_OK(saver.save(1));
  EXPECT_THAT(log_.text(), HasSubstr("saving over " + in("ckpt-1")));
}

TEST_F(ResumingTest, APartialRestoreDoesNotPassDamagedBytesOnToTheNextSave) {
  train(1, 1);
  std::vector<float> later(10, 1);
  trainer_.model().variables().add("later", later);
  ASSERT_OK(trainer_.open());
  ASSERT_OK(trainer_.save(2));
  flip_byte(shard(2), 320);
  EXPECT_ERROR(trainer_.saver().restore_latest(), kNotFound, "\"later\"");
  ASSERT_NE(later, std::vector<float>(10, 1));

  RestoreOptions partial;
  partial.allow_missing = true;
  ASSERT_OK(trainer_.saver().restore_latest(partial));
  EXPECT_ERROR(trainer_.save(2), kFailedPrecondition, "\"later\" has not been restored");
}

TEST_F(ResumingTest, NoVariableKeepsBytesFromACheckpointThatWasPassedOver) {
  train(1, 1);
  std::vector<float> later(10, 1);
  trainer_.model().variables().add("later", later).mark_optional("later");
  train(2, 2);
  flip_byte(shard(2), 800);
  later.assign(10, 7);
  // Step 1 lacks `later`, so it cannot paint over what step 2 may have put there.
  if (const absl::StatusOr<RestoreReport> report = trainer_.start(); report.ok()) {
    EXPECT_EQ(trainer_.model().version(), "1");
    EXPECT_EQ(later, std::vector<float>(10, 7));
  } else {
    ADD_FAILURE() << report.status();
  }
}

TEST_F(ResumingTest, SavesAreRefusedAfterARestoreThatFailedHalfway) {
  train(1, 2);
  flip_byte(shard(1), 800);
  ASSERT_EQ(resume(), "2");
  EXPECT_ERROR(trainer_.saver().rewind_to(in("m-1")), kDataLoss, "weights");
  EXPECT_ERROR(trainer_.saver().save(3), kFailedPrecondition, "restore");
  EXPECT_ERROR(trainer_.saver().save_async(3), kFailedPrecondition, "restore");
  ASSERT_OK(trainer_.saver().restore_latest());
  EXPECT_EQ(trainer_.model().version(), "2");
  EXPECT_OK(trainer_.save(3));
}

}  // namespace
}  // namespace tfckpt::test
