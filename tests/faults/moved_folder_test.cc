// Folders that are moved, copied, oddly named or reached by another path.

#include <filesystem>
#include <string>

#include "faults/folder_test.h"
#include "io/files.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/restorer.h"

namespace tfckpt::test {
namespace {

using ::testing::HasSubstr;
using MovedFolderTest = FolderTest;

TEST_F(MovedFolderTest, AnyFileOfACheckpointLeadsToItsPrefix) {
  trainer_.options.write_meta_graph = true;
  train(1, 1);
  for (const char* name :
       {"m-1", "m-1.index", "m-1.data-00000-of-00001", "m-1.meta", "checkpoint", ""}) {
    SCOPED_TRACE(name);
    ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(in(name)));
    EXPECT_EQ(reader.prefix(), in("m-1"));
    Model model(600);
    ASSERT_OK_AND_ASSIGN(const RestoreReport report, Restorer(model.variables()).restore(in(name)));
    EXPECT_EQ(report.prefix, in("m-1"));
    EXPECT_EQ(model.version(), "1");
  }
  EXPECT_ERROR(CheckpointReader::open(in("m")), kNotFound, "m-1");

  const std::string saved_model = data_path("tensorflow/saved_model");
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(saved_model));
  EXPECT_EQ(reader.prefix(), saved_model + "/variables/variables");
}

TEST_F(MovedFolderTest, AStateFileFromAnotherMachineFindsTheFilesBesideIt) {
  for (const std::string folder : {"/old/run/", "/content/drive/My Drive/run/", R"(D:\\x y\\)",
                                   "../gone/", "gs://bucket/run/", "./"}) {
    for (const char* line_end : {"\n", "\r\n"}) {
      SCOPED_TRACE(folder);
      trainer_.stop();
      std::filesystem::remove_all(run_);
      trainer_.options.max_to_keep = 2;
      train(1, 2);
      set_file_contents(in("checkpoint"), state_naming({folder + "m-1", folder + "m-2"}, line_end));
      EXPECT_EQ(text_of(latest_checkpoint(run_)), in("m-2"));
      ASSERT_EQ(resume(), "2");
      ASSERT_OK(trainer_.save(3));
      EXPECT_EQ(held(), "2 3*");
      EXPECT_THAT(file_contents(in("checkpoint")), HasSubstr("model_checkpoint_path: \"m-3\""));
    }
  }
}

TEST_F(MovedFolderTest, ACopyOfARunLeavesTheOriginalAlone) {
  trainer_.options.save_relative_paths = false;
  train(1, 2);
  ASSERT_THAT(file_contents(in("checkpoint")), HasSubstr(in("m-2")));
  const auto original = snapshot(run_);

  // `cp -r`, `cp -rl`, `cp -rs`, and `cp run/*`, which misses the hidden files.
  using Options = std::filesystem::copy_options;
  int number = 0;
  for (const Options how :
       {Options::none, Options::create_hard_links, Options::create_symlinks, Options::none}) {
    const std::string copy = temp_ / std::to_string(++number);
    if (kWindows && how == Options::create_symlinks) continue;
    SCOPED_TRACE(copy);
    std::filesystem::create_directory(copy);
    for (const auto& [name, bytes] : original) {
      if (number < 4 || name.front() != '.') {
        std::filesystem::copy(in(name), std::filesystem::path(copy) / name, how);
      }
    }
    Trainer second(nullptr, copy + "/m");
    second.options.max_to_keep = 2;
    ASSERT_OK_AND_ASSIGN(const RestoreReport report, second.start());
    EXPECT_EQ(report.prefix, copy + "/m-2");
    ASSERT_OK(second.save(2, 1));
    ASSERT_OK(second.train(3, 4));
    EXPECT_EQ(held(copy), "3 4*");
    EXPECT_TRUE(snapshot(run_) == original);
  }
}

TEST_F(MovedFolderTest, ACheckpointElsewhereIsResumedFromButNeverDeleted) {
  train(1, 2);
  const auto original = snapshot(run_);
  std::filesystem::create_directory(temp_ / "b");
  set_file_contents(temp_ / "b/checkpoint", state_naming({in("m-1"), "../run/m-2"}));
  Trainer second(nullptr, temp_ / "b/m");
  second.options.max_to_keep = 1;
  ASSERT_EQ(resume(second), "2");
  ASSERT_OK(second.train(3, 4));
  EXPECT_EQ(held(temp_ / "b"), "4*");
  EXPECT_TRUE(snapshot(run_) == original);
}

TEST_F(MovedFolderTest, AMovedRunKeepsItsPinsAndMetrics) {
  ASSERT_OK(trainer_.start());
  ASSERT_OK(trainer_.save(1, 0, {{{"loss", 0.5}}, true}));
  ASSERT_OK(trainer_.save(2));
  trainer_.stop();
  std::filesystem::rename(run_, temp_ / "moved");
  Trainer second(nullptr, temp_ / "moved/m");
  second.options.max_to_keep = 1;
  ASSERT_EQ(resume(second), "2");
  ASSERT_OK(second.save(3));
  EXPECT_EQ(held(temp_ / "moved"), "[1p=0.5] 3*");
}

TEST_F(MovedFolderTest, PathsAreLiteral) {
  Trainer sibling(nullptr, temp_ / "y=a/m");
  ASSERT_OK(sibling.start());
  ASSERT_OK(sibling.save(1));
  const auto original = snapshot(temp_ / "y=a");
  for (const std::string name : {"y=[abc]", "y=*", "y=?", "y=[", "模型 ö", "a\"b'c", "a\nb", "%s%n",
                                 "m-7", "x.index", "#", " "}) {
    if (kWindows && (name == " " || name.find_first_of("*?\"\n") != std::string::npos)) continue;
    // As the folder, with paths of either kind, and as the prefix.
    for (int use = 0; use < 3; ++use) {
      SCOPED_TRACE(name + std::to_string(use));
      const std::string folder = temp_ / (use < 2 ? name : "plain");
      Trainer trainer(nullptr, folder + "/" + (use < 2 ? "m" : name));
      trainer.options.max_to_keep = 1;
      trainer.options.save_relative_paths = use != 1;
      ASSERT_EQ(resume(trainer), "fresh");
      ASSERT_OK(trainer.train(1, 2));
      EXPECT_EQ(text_of(latest_checkpoint(folder)), trainer.prefix(2));
      EXPECT_EQ(resume(trainer), "2");
      EXPECT_EQ(held(folder), "2*");
      // On Windows, std::filesystem does not take a name as UTF-8.
      FileSystem& fs = *posix_file_system();
      EXPECT_THAT(fs.list(folder).value(),
                  ::testing::Contains(::testing::Not(::testing::StartsWith("."))).Times(3));
      trainer.stop();
      ASSERT_OK(internal::remove_tree(fs, folder));
    }
  }
  EXPECT_TRUE(snapshot(temp_ / "y=a") == original);
}

TEST_F(MovedFolderTest, NonAsciiNamesMayBeEscapedInTheStateFile) {
  Trainer trainer(nullptr, in("模ö"));
  trainer.options.max_to_keep = 1;
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  set_file_contents(in("checkpoint"), state_naming({R"(\346\250\241\303\266-1)"}));
  ASSERT_EQ(resume(trainer), "1");
  EXPECT_EQ(log_.text(), "");
  ASSERT_OK(trainer.save(2));
  EXPECT_EQ(held(), "2*");
}

TEST_F(MovedFolderTest, ABarePrefixIsInTheWorkingDirectoryAsOfOpening) {
  const auto home = std::filesystem::current_path();
  std::filesystem::create_directory(run_);
  std::filesystem::current_path(run_);
  Trainer trainer(nullptr, "m");
  trainer.options.max_to_keep = 1;
  EXPECT_EQ(resume(trainer), "fresh");
  EXPECT_OK(trainer.train(1, 2));
  EXPECT_EQ(text_of(stored_version(nullptr, text_of(latest_checkpoint("")))), "2");
  EXPECT_EQ(text_of(stored_version(nullptr, ".")), "2");
  EXPECT_EQ(resume(trainer), "2");
  std::filesystem::current_path(temp_.path());
  EXPECT_OK(trainer.save(3));
  std::filesystem::current_path(home);
  EXPECT_EQ(held(), "3*");
}

TEST_F(MovedFolderTest, TwoJobsInOneFolderAreToldHowToShareIt) {
  ASSERT_OK(trainer_.start());
  ASSERT_OK(trainer_.save(1));
  if (!kWindows) std::filesystem::create_directory_symlink(run_, temp_ / "link");
  const std::string alias = temp_ / (kWindows ? "RUN\\m" : "link/m");
  for (const std::string& prefix : {in("m"), in("other"), in("../run/./m"), alias}) {
    EXPECT_ERROR(Trainer(nullptr, prefix).open(), kFailedPrecondition, "latest_filename");
  }
  Trainer same_prefix(nullptr, in("m"));
  same_prefix.options.latest_filename = "second";
  EXPECT_ERROR(same_prefix.open(), kFailedPrecondition, "prefix");

  // One prefix begins with the other, and their steps coincide.
  Trainer second(nullptr, in("m-1"));
  second.options.latest_filename = "second";
  second.options.max_to_keep = trainer_.options.max_to_keep = 1;
  ASSERT_EQ(resume(second), "fresh");
  ASSERT_EQ(resume(), "1");
  for (int step = 2; step <= 3; ++step) {
    ASSERT_OK(second.save(step, 1));
    ASSERT_OK(trainer_.save(step));
  }
  EXPECT_EQ(resume(), "3");
  EXPECT_EQ(resume(second), "3'");
  EXPECT_EQ(visible_files(run_).size(), 6);
}

TEST_F(MovedFolderTest, AFolderDeletedUnderARunningJobGivesAnErrorOrAWholeCheckpoint) {
  ASSERT_OK(trainer_.start());
  ASSERT_OK(trainer_.train(1, 2));
  std::error_code error;  // Windows may keep the folder, for the open lock files in it.
  std::filesystem::remove_all(run_, error);
  ASSERT_TRUE(kWindows || !error);
  if (const absl::Status status = trainer_.save(3); status.ok()) {
    EXPECT_EQ(resume(), "3");
  } else {
    EXPECT_THAT(status.ToString(), HasSubstr(run_));
  }
}

TEST_F(MovedFolderTest, AJobLeavesAloneAnotherThatTookItsFoldersPlace) {
  trainer_.options.max_to_keep = 1;
  ASSERT_OK(trainer_.start());
  ASSERT_OK(trainer_.save(10));
  std::filesystem::rename(run_, temp_ / "old");
  Trainer second(nullptr, in("m"));
  ASSERT_EQ(resume(second), "fresh");
  ASSERT_OK(second.train(1, 2));
  const auto theirs = snapshot(run_);

  EXPECT_ERROR(trainer_.save(11), kFailedPrecondition, "another Saver");
  EXPECT_ERROR(trainer_.save(12), kFailedPrecondition, "another Saver");
  second.stop();
  EXPECT_ERROR(trainer_.save(13), kFailedPrecondition, "replaced", "m-2");
  EXPECT_TRUE(snapshot(run_) == theirs);

  std::filesystem::rename(run_, temp_ / "theirs");
  ASSERT_OK(trainer_.save(14));
  EXPECT_EQ(held(), "14*");
}

TEST_F(MovedFolderTest, AFolderReplacedInMidSaveIsNotCommittedTo) {
  std::map<std::string, std::string> theirs;
  trainer_.options.transfer.progress = [&](uint64_t done, uint64_t total) {
    if (done < total || !theirs.empty()) return;
    std::filesystem::rename(run_, temp_ / "old");
    Trainer second(nullptr, in("m"));
    ASSERT_OK(second.start());
    ASSERT_OK(second.save(1, 0, {{{"loss", 0.5}}, true}));
    theirs = snapshot(run_);
  };
  ASSERT_OK(trainer_.start());
  EXPECT_ERROR(trainer_.save(10), kAborted, "replaced");
  EXPECT_TRUE(snapshot(run_) == theirs);
}

TEST_F(MovedFolderTest, LockFilesThatSomebodyDeletesAreTakenAgain) {
  ASSERT_OK(trainer_.start());
  ASSERT_OK(trainer_.save(1));
  ASSERT_TRUE(std::filesystem::remove(in(".tfckpt-checkpoint.state-lock")));
  ASSERT_OK(trainer_.save(2));
  EXPECT_ERROR(Trainer(nullptr, in("other")).open(), kFailedPrecondition, "another Saver");
}

TEST_F(MovedFolderTest, APinGoesToTheRunThatCouldPruneIt) {
  trainer_.options.latest_filename = "second";
  train(1, 1);
  EXPECT_ERROR(pin_checkpoint(in("m-1")), kFailedPrecondition, "\"second\"", "latest_filename");
  EXPECT_OK(pin_checkpoint(in("m-1"), {"second", nullptr}));
}

}  // namespace
}  // namespace tfckpt::test
