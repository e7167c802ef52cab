#include "io/files.h"

#include <cerrno>

#include "support/simulated_file_system.h"
#include "support/testing.h"

namespace tfckpt::internal {
namespace {

TEST(FilesTest, WholeFilesSurviveShortTransfers) {
  test::FileSystemFeatures features;
  features.max_transfer = 3;
  test::SimulatedFileSystem fs(features);
  ASSERT_OK(write_new_file(fs, "/a", "some ten bytes"));
  EXPECT_EQ(read_file(fs, "/a", 14).value(), "some ten bytes");
  EXPECT_ERROR(read_file(fs, "/a", 13), kResourceExhausted, "/a", "14 bytes", "limit of 13 bytes");
  uint8_t bytes[8];
  EXPECT_ERROR(read_exactly(*fs.open("/a").value(), "/a", 10, bytes), kDataLoss, "/a", "18", "14");
}

TEST(FilesTest, AFailedWriteLeavesNoFile) {
  for (int64_t op = 0; op < 4; ++op) {
    test::SimulatedFileSystem fs;
    fs.fail_after(op, ENOSPC);
    EXPECT_ERROR(write_new_file(fs, "/a", "x"), kResourceExhausted, "No space");
    EXPECT_EQ(fs.get("/a"), std::nullopt) << op;
  }
}

TEST(FilesTest, NewDirectoriesSurviveEveryPowerCutOnceSynced) {
  test::SimulatedFileSystem fs;
  ASSERT_OK(make_directories(fs, "a/b/c/"));
  ASSERT_OK(make_directories(fs, "a/b"));
  ASSERT_OK(sync_ancestors(fs, "a/b/c/"));
  for (const test::SimulatedDisk& disk : fs.disk().power_cut_outcomes()) {
    EXPECT_OK(test::SimulatedFileSystem({}, disk).stat("/a/b/c"));
  }
  fs.put("/a/file", "");
  EXPECT_ERROR(make_directories(fs, "/a/file/d"), kFailedPrecondition, "/a/file", "a file");
}

TEST(FilesTest, AncestorsThatMayNotBeOpenedArePassedOverButErrorsAreNot) {
  test::SimulatedFileSystem fs;
  fs.put("/a/b/file", "");
  const auto is_root = [](const test::FileOperation& op) { return op.is_sync() && op.path == "/"; };
  fs.fail_if(is_root, EACCES);
  EXPECT_OK(sync_ancestors(fs, "/a/b"));
  fs.fail_if(is_root, EIO);
  EXPECT_FALSE(sync_ancestors(fs, "/a/b").ok());
}

TEST(FilesTest, ALackOfDirectorySyncIsMentionedOnce) {
  test::FileSystemFeatures features;
  features.directory_sync = false;
  test::SimulatedFileSystem fs(features);
  const std::string directory = temporary_path("/unsynced");
  fs.put(directory + "/file", "");
  const test::LogCapture log;
  ASSERT_OK(sync_directory(fs, directory));
  const std::string first = log.text();
  EXPECT_THAT(first, ::testing::HasSubstr(directory));
  ASSERT_OK(sync_directory(fs, directory));
  EXPECT_EQ(log.text(), first);
}

TEST(FilesTest, TemporaryNamesDifferAndLeadBackToTheirStem) {
  const std::string name = temporary_path("run/m-1.data");
  EXPECT_NE(name, temporary_path("run/m-1.data"));
  EXPECT_EQ(temporary_stem(name), "run/m-1.data");
  for (const std::string& other : {name + "0", name.substr(0, name.size() - 1) + "g",
                                   name.substr(12), std::string("m-1.index")}) {
    EXPECT_EQ(temporary_stem(other), "") << other;
  }
}

}  // namespace
}  // namespace tfckpt::internal
