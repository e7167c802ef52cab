// The simulation is what the other proofs rest on, so it is tested too.

#include <cerrno>
#include <set>
#include <string>

#include "support/simulated_file_system.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

absl::Span<const uint8_t> text_as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// The contents that the named files may have after a power cut, joined; "-" for none.
std::set<std::string> possible_contents(const SimulatedFileSystem& fs,
                                        const std::vector<std::string>& paths) {
  std::set<std::string> found;
  for (SimulatedDisk& disk : fs.disk().power_cut_outcomes()) {
    const SimulatedFileSystem after({}, std::move(disk));
    std::string joined;
    for (const std::string& path : paths) joined += after.get(path).value_or("-");
    found.insert(joined);
  }
  return found;
}

TEST(SimulationTest, BytesAndNameNeedASyncEach) {
  SimulatedFileSystem fs;
  ASSERT_OK_AND_ASSIGN(const auto file, fs.create("/f"));
  ASSERT_OK(file->write(0, text_as_bytes("abcd")));
  EXPECT_THAT(
      possible_contents(fs, {"/f"}),
      UnorderedElementsAre("-", "", "ab", "abcd", std::string("\0\0cd", 4), std::string(4, '\0')));
  ASSERT_OK(file->sync());
  EXPECT_THAT(possible_contents(fs, {"/f"}), ElementsAre("-", "abcd"));
  ASSERT_OK(fs.sync_directory("/"));
  EXPECT_THAT(possible_contents(fs, {"/f"}), ElementsAre("abcd"));
}

TEST(SimulationTest, RenamesAreAtomicAndSurviveInAnyCombination) {
  for (const bool directory_sync : {true, false}) {
    FileSystemFeatures features;
    features.directory_sync = directory_sync;
    SimulatedFileSystem fs(features);
    fs.put("/a", "1");
    fs.put("/b", "2");
    ASSERT_OK(fs.rename("/a", "/c"));
    ASSERT_OK(fs.remove("/b"));
    std::set<std::string> expected = {"12-", "-21", "--1"};
    if (directory_sync) expected.insert("1--");
    EXPECT_EQ(possible_contents(fs, {"/a", "/b", "/c"}), expected);
  }
}

TEST(SimulationTest, ADirectoryIsLostWithItsName) {
  SimulatedFileSystem fs;
  ASSERT_OK(fs.make_directory("/d"));
  ASSERT_OK(fs.create("/d/f"));
  ASSERT_OK(fs.sync_directory("/d"));
  EXPECT_THAT(possible_contents(fs, {"/d/f"}), ElementsAre("", "-"));
}

TEST(SimulationTest, RetryingAFailedSyncStoresNothing) {
  SimulatedFileSystem fs;
  ASSERT_OK_AND_ASSIGN(const auto file, fs.create("/f"));
  ASSERT_OK(fs.sync_directory("/"));
  ASSERT_OK(file->write(0, text_as_bytes("ab")));
  fs.fail_after(0, ENOSPC);
  EXPECT_ERROR(file->sync(), kResourceExhausted, "/f", "No space left");
  ASSERT_OK(file->sync());
  EXPECT_EQ(fs.get("/f"), "ab");
  EXPECT_THAT(possible_contents(fs, {"/f"}), ElementsAre(std::string(2, '\0')));
}

TEST(SimulationTest, AKillReleasesLocksAndLeavesChangesUnsynced) {
  SimulatedFileSystem fs;
  ASSERT_OK_AND_ASSIGN(const auto lock, fs.lock("/lock"));
  EXPECT_ERROR(fs.lock("/lock"), kAborted);
  fs.stop_after(1);
  ASSERT_OK_AND_ASSIGN(const auto file, fs.create("/f"));
  EXPECT_FALSE(fs.stopped());
  EXPECT_FALSE(fs.remove("/f").ok());
  EXPECT_TRUE(fs.stopped());

  fs.restart();
  EXPECT_OK(fs.lock("/lock"));
  EXPECT_FALSE(file->sync().ok());
  EXPECT_EQ(fs.get("/f"), "");
  EXPECT_THAT(possible_contents(fs, {"/f"}), ElementsAre("", "-"));
}

TEST(SimulationTest, ADroppedSyncReportsSuccess) {
  SimulatedFileSystem fs;
  ASSERT_OK(fs.create("/f"));
  fs.drop_sync_after(0);
  ASSERT_OK(fs.sync_directory("/"));
  EXPECT_THAT(possible_contents(fs, {"/f"}), ElementsAre("", "-"));
}

}  // namespace
}  // namespace tfckpt::test
