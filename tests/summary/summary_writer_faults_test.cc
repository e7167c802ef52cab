
#include <cerrno>
#include <chrono>
#include <future>
#include <stdexcept>
#include <thread>

#include "summary/event_testing.h"

namespace tfckpt::test {
namespace {

class SummaryFaultsTest : public SimulatedRun {
 protected:
  void fail_all(FileOperation::Kind kind, int error) {
    fs->fail_if([kind](const FileOperation& op) { return op.kind == kind; }, error);
  }
};

TEST_F(SummaryFaultsTest, AStalledDiskHoldsUpNoCallAndBoundsMemory) {
  options.max_pending_bytes = 1000;
  SummaryWriter writer = open();
  std::promise<void> release;
  fs->set_hook([stall = release.get_future().share()](const FileOperation&) {
    stall.wait();
    return std::optional<Fault>();
  });
  EXPECT_OK(writer.start_flush());
  Steps taken;
  for (int step = 1; step <= 100; ++step) {
    if (writer.scalar("loss", 1, step).ok()) taken.push_back(step);
  }
  EXPECT_EQ(taken.size(), 1000U / 42);
  EXPECT_ERROR(writer.scalar("loss", 1, 101), kResourceExhausted, "dropped", "max_pending_bytes");
  release.set_value();
  ASSERT_OK(writer.flush());
  EXPECT_EQ(steps("loss"), taken);
  EXPECT_OK(writer.text("larger than the queue", std::string(5000, 'x'), 1));
}

// Otherwise a background save could commit, and the process die, before its points are out.
TEST_F(SummaryFaultsTest, StartingAFlushWaitsForTheWriteButNotForTheSync) {
  options.flush_secs = 1000;
  SummaryWriter writer = open();
  std::promise<void> release;
  fs->set_hook([stall = release.get_future().share()](const FileOperation& op) {
    if (op.kind == FileOperation::kWrite)
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (op.kind == FileOperation::kSync) stall.wait();
    return std::optional<Fault>();
  });
  EXPECT_OK(writer.scalar("loss", 1, 1));
  EXPECT_OK(writer.start_flush());
  EXPECT_EQ(steps("loss"), Steps{1});
  release.set_value();
  EXPECT_OK(writer.close());
}

TEST_F(SummaryFaultsTest, AFullDiskIsReportedAndLosesNothingOnceItClears) {
  SummaryWriter writer = open();
  fail_all(FileOperation::kWrite, ENOSPC);
  ASSERT_OK(writer.scalar("loss", 1, 1));
  EXPECT_ERROR(writer.flush(), kResourceExhausted, "writing summaries", "tfevents");
  EXPECT_OK(writer.scalar("loss", 1, 2));
  fs->clear_faults();
  ASSERT_OK(writer.close());
  EXPECT_EQ(steps("loss"), (Steps{1, 2}));
  EXPECT_EQ(fs->names("/run").size(), 1U);
}

TEST_F(SummaryFaultsTest, ABackgroundErrorReachesALaterCallWhoseEventIsKept) {
  SummaryWriter writer = open();
  fail_all(FileOperation::kWrite, EACCES);
  int64_t step = 1;
  ASSERT_OK(writer.scalar("loss", 1, step));
  ASSERT_OK(writer.start_flush());
  absl::Status status;
  while (status.ok()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    status = writer.scalar("loss", 1, ++step);
  }
  EXPECT_ERROR(status, kPermissionDenied, "tfevents");
  fs->clear_faults();
  ASSERT_OK(writer.flush());
  EXPECT_EQ(static_cast<int64_t>(steps("loss").size()), step);
}

TEST_F(SummaryFaultsTest, WaitingForRoomEndsWhenTheDiskFails) {
  options.max_pending_bytes = 0;
  options.wait_when_full = true;
  SummaryWriter writer = open();
  fail_all(FileOperation::kWrite, EIO);
  ASSERT_OK(writer.scalar("loss", 1, 1));
  EXPECT_ERROR(writer.scalar("loss", 1, 2), kResourceExhausted, "dropped", "writing summaries");
  EXPECT_THAT(std::string(writer.close().message()),
              ::testing::HasSubstr("42 bytes of events are lost"));
}

TEST_F(SummaryFaultsTest, NothingIsWrittenBehindAFailedSync) {
  const LogCapture log;
  SummaryWriter writer = open();
  const std::string first = writer.path();
  fail_all(FileOperation::kSync, EIO);
  EXPECT_FALSE(writer.flush().ok());
  fs->clear_faults();
  ASSERT_OK(writer.scalar("loss", 1, 1));
  ASSERT_OK(writer.flush());
  EXPECT_GT(writer.path(), first);
  fs->reboot();
  EXPECT_EQ(steps("loss"), Steps{1});
}

TEST_F(SummaryFaultsTest, ADeletedFileIsReplaced) {
  const LogCapture log;
  SummaryWriter writer = open();
  ASSERT_TRUE(fs->erase(writer.path()));
  ASSERT_OK(writer.scalar("loss", 1, 1));
  ASSERT_OK(writer.flush());
  EXPECT_EQ(steps("loss"), Steps{1});
  EXPECT_THAT(log.text(), ::testing::HasSubstr("is gone"));
}

TEST_F(SummaryFaultsTest, ANameTakenMeanwhileIsNotOverwritten) {
  std::string taken;
  fs->set_hook([&](const FileOperation& op) {
    if (op.kind == FileOperation::kCreate && taken.empty()) fs->put(taken = op.path, "theirs");
    return std::optional<Fault>();
  });
  const std::string path = open().path();
  EXPECT_GT(path, taken);
  EXPECT_EQ(fs->get(taken), "theirs");
}

TEST_F(SummaryFaultsTest, TheDestructorLogsWhatNobodyCollected) {
  const LogCapture log;
  {
    SummaryWriter writer = open();
    fs->set_hook([](const FileOperation& op) {
      if (op.kind == FileOperation::kWrite) throw std::runtime_error("bucket gone");
      return std::optional<Fault>();
    });
    ASSERT_OK(writer.scalar("loss", 1, 1));
  }
  EXPECT_THAT(log.text(), ::testing::HasSubstr("bucket gone"));
}

TEST_F(SummaryFaultsTest, OneFailureAnywhereLosesNoEvent) {
  FileSystemFeatures features;
  features.max_transfer = 30;
  for (int op = 0;; ++op) {
    SCOPED_TRACE(op);
    options.file_system = fs = std::make_shared<SimulatedFileSystem>(features);
    SummaryWriter writer = open();
    const int64_t before = fs->operations();
    fs->fail_after(op, EIO);
    for (int step = 1; step <= 2; ++step) {
      ASSERT_OK(writer.scalar("loss", 1, step));
      writer.flush().IgnoreError();
    }
    const bool struck = fs->operations() > before + op;
    fs->clear_faults();
    ASSERT_OK(writer.close());
    EXPECT_EQ(steps("loss"), (Steps{1, 2}));
    EXPECT_TRUE(history().problems.empty());
    if (!struck) break;
  }
}

TEST_F(SummaryFaultsTest, WhatWasFlushedSurvivesAPowerCut) {
  const LogCapture log;
  for (uint64_t op = 0;; ++op) {
    SCOPED_TRACE(op);
    options.file_system = fs = std::make_shared<SimulatedFileSystem>();
    fs->stop_after(static_cast<int64_t>(op));
    Steps flushed;
    if (absl::StatusOr<SummaryWriter> writer = SummaryWriter::open("/run", options); writer.ok()) {
      for (int step = 1; step <= 3; ++step) {
        if (writer->scalar("loss", 1, step).ok() && writer->flush().ok()) flushed.push_back(step);
      }
    }
    const bool interrupted = fs->stopped();
    fs->reboot(op);
    ASSERT_OK(open().resume_after(static_cast<int64_t>(flushed.size())));
    EXPECT_EQ(steps("loss"), flushed);
    if (!interrupted) break;
  }
}

}  // namespace
}  // namespace tfckpt::test
