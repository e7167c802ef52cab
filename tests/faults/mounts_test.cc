// Real FUSE mounts of a local folder, and in simulation what networks do to a reader.

#include <cerrno>
#include <cstdlib>
#include <string>

#include "faults/trainer.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"
#include "train/export_files.h"

namespace tfckpt::test {
namespace {

std::vector<int64_t> steps_with_values(const std::string& folder,
                                       const std::shared_ptr<FileSystem>& fs = nullptr) {
  std::vector<int64_t> steps;
  EventReader reader = EventReader::open(folder, {fs}).value();
  while (const std::optional<Event> event = reader.next().value()) {
    if (!event->values.empty()) steps.push_back(event->step);
  }
  return steps;
}

// The parameter is "bindfs", or one of rclone's cache modes.
class MountTest : public ::testing::TestWithParam<std::string> {
 protected:
  // Runs a command in the temporary folder, which has "back" and "mount" in it.
  bool run(const std::string& command) const {
    const std::string line = "cd '" + temp_.path() + "' && " + command + " 2> errors";
    return std::system(line.c_str()) == 0;  // NOLINT(cert-env33-c, concurrency-mt-unsafe)
  }

  void SetUp() override {
    mounted_ = run("mkdir back mount") &&
               run(GetParam() == "bindfs"
                       ? "bindfs --no-allow-other back mount"
                       : "rclone mount \"$PWD/back\" \"$PWD/mount\" --daemon --config /dev/null "
                         "--cache-dir \"$PWD/cache\" --vfs-cache-mode " +
                             GetParam());
    if (!mounted_) GTEST_SKIP() << "cannot mount here: " << file_contents(temp_ / "errors");
  }

  void TearDown() override { EXPECT_TRUE(!mounted_ || run("fusermount3 -u -z mount")); }

  std::string in(const std::string& name) const { return temp_ / ("mount/" + name); }

  void save_and_resume(SavePath path) {
    SCOPED_TRACE(name_of(path));
    const std::string folder = in(name_of(path));
    Trainer trainer(nullptr, folder + "/m", path, 4 << 20);
    trainer.options.max_to_keep = 1;
    ASSERT_OK(trainer.start());
    EXPECT_ERROR(Trainer(nullptr, folder + "/m").open(), kFailedPrecondition, "another Saver");
    ASSERT_OK(trainer.save(1, 1));
    ASSERT_OK(trainer.save(2, 1));
    ASSERT_OK(trainer.save(2, 1));
    ASSERT_OK(trainer.start());
    EXPECT_EQ(trainer.model().version(), "2'");
    EXPECT_EQ(list_checkpoints(folder).value().size(), 1U);
  }

  void export_twice(bool saved_model) {
    ExportOptions options;
    options.saved_model = saved_model;
    const std::string target = in("exports/00000002");
    for (int round = 0; round < 2; ++round) {
      ASSERT_OK(internal::write_export(in(name_of(SavePath::kSync)), target, options));
      EXPECT_EQ(stored_version(nullptr, target).value_or("unreadable"), "2'");
    }
    EXPECT_EQ(visible_files(in("exports")), std::vector<std::string>{"00000002"});
  }

  void write_summaries_around_a_child_process() {
    ASSERT_OK_AND_ASSIGN(SummaryWriter writer, SummaryWriter::open(in("logs")));
    ASSERT_OK(writer.resume_after(0));
    for (const int step : {1, 2}) {
      ASSERT_OK(writer.scalar("loss", 1, step));
      ASSERT_OK(writer.flush());
      ASSERT_TRUE(run("true"));
    }
    ASSERT_OK(writer.close());
    EXPECT_EQ(steps_with_values(in("logs")), (std::vector<int64_t>{1, 2}));
  }

  LogCapture log_;
  TempDir temp_;
  bool mounted_ = false;
};

// It is one test because mounting takes a while.
TEST_P(MountTest, EveryWriterWorksWithNoOptionSet) {
  for (const SavePath path : kSavePaths) save_and_resume(path);
  for (const bool saved_model : {false, true}) export_twice(saved_model);
  write_summaries_around_a_child_process();
  // rclone has no hard links, and the two Savers that would use them each say so once.
  const std::string times = std::string(GetParam()) == "bindfs" ? "{0}" : "{2}";
  EXPECT_THAT(log_.text(), ::testing::MatchesRegex("([^\n]*cannot share files[^\n]*\n)" + times));
}

INSTANTIATE_TEST_SUITE_P(, MountTest,
                         ::testing::Values("off", "minimal", "writes", "full", "bindfs"),
                         [](const auto& test) { return test.param; });

TEST(SimulatedMountTest, ACheckpointOpensThoughItsTimeKeepsChanging) {
  FileSystemFeatures features;
  features.steady_times = false;
  Trainer trainer(std::make_shared<SimulatedFileSystem>(features), "/run/m");
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  ASSERT_OK(trainer.start());
  EXPECT_EQ(trainer.model().version(), "1");
}

TEST(SimulatedMountTest, EventsGoToANewFileWhenOneThatCannotSeekFails) {
  FileSystemFeatures features;
  features.writes_in_any_order = false;
  features.max_transfer = 10;
  const auto fs = std::make_shared<SimulatedFileSystem>(features);
  SummaryWriterOptions options;
  options.file_system = fs;
  ASSERT_OK_AND_ASSIGN(SummaryWriter writer, SummaryWriter::open("/logs", options));
  fs->fail_after(2, EBADF);
  ASSERT_OK(writer.scalar("loss", 1, 1));
  ASSERT_OK(writer.close());
  EXPECT_EQ(fs->names("/logs").size(), 2U);
  EXPECT_EQ(steps_with_values("/logs", fs), std::vector<int64_t>{1});
}

TEST(SimulatedMountTest, AResumingWriterDoesNotReadItsOwnNewFile) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  SummaryWriterOptions options;
  options.file_system = fs;
  ASSERT_OK_AND_ASSIGN(SummaryWriter writer, SummaryWriter::open("/logs", options));
  fs->fail_if([](const FileOperation& op) { return op.kind == FileOperation::kOpen; }, EIO);
  EXPECT_OK(writer.resume_after(3));
}

TEST(SimulatedMountTest, AWatcherAndARestorerRideOutAStaleHandleAnywhere) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  Trainer trainer(fs, "/run/m");
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  const LogCapture log;
  WatchOptions watching;
  watching.reader.file_system = fs;
  watching.poll_secs = 0.001;
  RestoreOptions restoring;
  restoring.file_system = fs;
  for (int op = 0;; ++op) {
    SCOPED_TRACE(op);
    const int64_t before = fs->operations();
    fs->fail_after(op, ESTALE);
    EXPECT_OK(wait_for_new_checkpoint("/run", "", watching));
    trainer.model().scribble();
    EXPECT_OK(Restorer(trainer.model().variables(), restoring).restore("/run"));
    EXPECT_EQ(trainer.model().version(), "1");
    if (fs->operations() <= before + op) break;
  }
}

TEST(SimulatedMountTest, AWatcherOfAMountThatStaysStaleSaysSo) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  fs->fail_if([](const FileOperation&) { return true; }, ESTALE);
  const LogCapture log;
  WatchOptions options;
  options.reader.file_system = fs;
  options.timeout_secs = 0;
  EXPECT_ERROR(wait_for_new_checkpoint("/run", "", options), kDeadlineExceeded, "Stale");
  EXPECT_THAT(log.text(), ::testing::HasSubstr("Stale"));
}

}  // namespace
}  // namespace tfckpt::test
