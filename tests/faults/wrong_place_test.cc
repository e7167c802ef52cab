// Saves that would succeed, but not where or how their author meant.

#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "faults/folder_test.h"
#include "support/simulated_file_system.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

using WrongPlaceTest = FolderTest;

TEST_F(WrongPlaceTest, NoWriterMakesAFolderOfWhatOnlyAShellOrACloudUnderstands) {
  const absl::Cleanup go_back = [before = std::filesystem::current_path()] {
    std::filesystem::current_path(before);
  };
  std::filesystem::current_path(temp_.path());
  float w = 1;
  Variables variables;
  variables.add("w", w);
  const auto write_all_to = [&](const std::string& folder) {
    SessionOptions session;
    session.checkpoint_dir = folder + "/session";
    auto writer = CheckpointWriter::open(folder + "/w");
    return std::vector<absl::Status>{
        Saver::open(variables, folder + "/m").status(),
        writer.ok() ? writer->finish() : writer.status(),
        SummaryWriter::open(folder).status(),
        export_saved_model(variables, folder + "/model"),
        export_safetensors(variables, folder),
        MonitoredSession::open(variables, std::move(session)).status()};
  };

  for (const char* folder :
       {"~", "~/run", "~user/run", "$HOME/run", "${SCRATCH}", "s3://bucket/run", "gs://bucket",
        "s3:/bucket", "file:///tmp/run", "hdfs://host/run"}) {
    for (const absl::Status& status : write_all_to(folder)) {
      EXPECT_THAT(status.ToString(), ::testing::HasSubstr("start the path with \"./\"")) << folder;
    }
  }
  EXPECT_THAT(visible_files("."), ::testing::IsEmpty());
  EXPECT_ERROR(Saver::open(variables, "s3://bucket/m"), kFailedPrecondition, "tfckpt::cloud",
               "tfckpt-cloud");
  EXPECT_ERROR(latest_checkpoint("gs://bucket/run"), kFailedPrecondition, "tfckpt::cloud");

  for (const char* folder : {"./~", kWindows ? "./%A%" : "./s3://bucket", "a~/$b"}) {
    for (const absl::Status& status : write_all_to(folder)) EXPECT_OK(status) << folder;
  }
  EXPECT_OK(CheckpointReader::open("~/w")) << "what is there already can still be read";
}

TEST_F(WrongPlaceTest, ARunsFolderInPlaceOfItsPrefixGetsAWarning) {
  std::filesystem::create_directory(temp_ / "logs");
  Trainer beside_a_plain_folder(nullptr, temp_ / "logs");
  EXPECT_EQ(resume(beside_a_plain_folder), "fresh");
  beside_a_plain_folder.stop();
  train(1, 1);
  EXPECT_EQ(log_.text(), "");

  Trainer mistaken(nullptr, run_);
  EXPECT_EQ(resume(mistaken), "fresh");
  EXPECT_THAT(log_.text(), ::testing::HasSubstr("a Saver takes a prefix and not a folder"));
  EXPECT_EQ(held(), "1*");
}

// Two jobs on one simulated disk, whose locks keep nobody out.
class SecondWriterTest : public ::testing::Test {
 protected:
  static FileSystemFeatures without_locks() {
    FileSystemFeatures features;
    features.locks = false;
    return features;
  }

  LogCapture log_;
  std::shared_ptr<SimulatedFileSystem> fs_ = std::make_shared<SimulatedFileSystem>(without_locks());
  Trainer first_{fs_, "/run/m"};
  Trainer second_{fs_, "/run/m"};
};

TEST_F(SecondWriterTest, TheJobThatSavesSecondIsRefusedUntilItResumes) {
  ASSERT_OK(first_.start());
  ASSERT_OK(second_.start());
  ASSERT_OK(first_.save(1000));
  for (const int step : {10, 1000, 2000}) {
    EXPECT_ERROR(second_.save(step, 1), kFailedPrecondition, "another job", "m-1000");
  }
  ASSERT_OK(first_.save(1001));
  ASSERT_OK(second_.saver().restore_latest());
  ASSERT_OK(second_.save(1002, 1));
  EXPECT_ERROR(first_.save(1003), kFailedPrecondition, "another job", "m-1002");
  EXPECT_EQ(survey(fs_, "/run").value_or(""), "1000 1001 1002'*");
}

TEST_F(SecondWriterTest, ACommitDuringTheTransferIsNoticed) {
  Trainer other(fs_, "/run/other");
  ASSERT_OK(first_.start());
  ASSERT_OK(other.start());
  bool interrupted = false;
  fs_->set_hook([&](const FileOperation& next) {
    if (next.kind == FileOperation::kWrite && !std::exchange(interrupted, true)) {
      EXPECT_OK(other.save(7));
    }
    return std::nullopt;
  });
  EXPECT_ERROR(first_.save(1), kFailedPrecondition, "another job", "other-7");
  EXPECT_EQ(survey(fs_, "/run").value_or(""), "7*");
  EXPECT_THAT(stray_files(fs_->names("/run")), ::testing::IsEmpty());
}

TEST_F(SecondWriterTest, AnEditDuringTheRunIsOnlyWarnedOf) {
  ASSERT_OK(first_.start());
  ASSERT_OK(first_.train(1, 2));
  fs_->put("/run/checkpoint", "model_checkpoint_path: \"m-1\"\n");
  ASSERT_OK(first_.save(3));
  EXPECT_THAT(log_.text(), ::testing::HasSubstr("another program"));
}

TEST(FullDiskTest, TheErrorNamesWhatToDeleteAndThatGetsTheRunGoing) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  Trainer trainer(fs, "/run/m");
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1, 0, {{}, /*pin=*/true}));
  ASSERT_OK(trainer.train(2, 3));
  fs->fail_if(
      [&](const FileOperation& next) {
        return next.kind == FileOperation::kWrite && fs->get("/run/m-2.index");
      },
      ENOSPC);
  EXPECT_ERROR(trainer.save(4), kResourceExhausted, "delete \"m-2.*\" in /run", "max_to_keep");
  ASSERT_TRUE(fs->erase("/run/m-2.index") && fs->erase("/run/m-2.data-00000-of-00001"));
  ASSERT_OK(trainer.save(4));
  EXPECT_EQ(survey(fs, "/run").value_or(""), "1p 3 4*");
}

// Listing the directory once for each checkpoint is what makes a call quadratic.
TEST(LargeRunTest, NoCallListsTheDirectoryForEachDamagedCheckpoint) {
  constexpr int kSteps = 200;
  const LogCapture log;
  for (const std::string lost : {".data-00000-of-00001", ".index"}) {
    const auto fs = std::make_shared<SimulatedFileSystem>();
    Trainer trainer(fs, "/run/m");
    trainer.options.max_to_keep = 2;
    ASSERT_OK(trainer.start());
    ASSERT_OK(trainer.save(1));
    trainer.stop();
    std::string state = "model_checkpoint_path: 'm-200' all_model_checkpoint_paths: 'm-1'";
    for (int step = 2; step <= kSteps; ++step) {
      for (const std::string ending : {".data-00000-of-00001", ".index"}) {
        if (ending != lost) fs->put(trainer.prefix(step) + ending, *fs->get("/run/m-1" + ending));
      }
      state += " all_model_checkpoint_paths: 'm-" + std::to_string(step) + "'";
    }
    fs->put("/run/checkpoint", state);

    int listings = 0;
    fs->set_hook([&](const FileOperation& next) {
      listings += next.kind == FileOperation::kList ? 1 : 0;
      return std::nullopt;
    });
    const DirectoryOptions options{"checkpoint", fs};
    EXPECT_EQ(latest_checkpoint("/run", options).value_or(""), "/run/m-1");
    ASSERT_OK_AND_ASSIGN(const auto history, list_checkpoints("/run", options));
    ASSERT_EQ(history.size(), kSteps);
    for (int step = 2; step <= kSteps && lost != ".index"; ++step)
      EXPECT_FALSE(stored_version(fs, trainer.prefix(step)).ok());
    ASSERT_OK(trainer.start());
    ASSERT_OK(trainer.open());
    ASSERT_OK(trainer.train(kSteps + 1, kSteps + 1));
    EXPECT_TRUE(checkpoint_exists("/run/m-1", fs)) << "the only whole one that is older";
    trainer.stop();
    EXPECT_OK(repair_checkpoint_state("/run", options));
    EXPECT_LT(listings, 20) << lost;
  }
}

}  // namespace
}  // namespace tfckpt::test
