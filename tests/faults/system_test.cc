// The real file system, when it interrupts, lacks things or runs out, and over a long run.

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <iterator>
#include <string>

#include "faults/folder_test.h"
#include "faults/process_limits.h"
#include "faults/survey.h"
#include "faults/system_calls.h"
#include "support/child_process.h"
#include "tfckpt/history.h"

namespace tfckpt::test {
namespace {

using ::testing::HasSubstr;

class SystemTest : public FolderTest, public ::testing::WithParamInterface<SavePath> {
 protected:
  void save_and_resume_a_large_model() {
    Trainer trainer(nullptr, in("m"), GetParam(), 4 << 20);
    trainer.options.max_to_keep = 1;
    ASSERT_OK(trainer.start());
    ASSERT_OK(trainer.train(1, 2));
    EXPECT_EQ(resume(trainer), "2");
    EXPECT_EQ(held(), "2*");
  }
};

TEST_P(SystemTest, InterruptedAndShortCallsAreCarriedOn) {
  const MisbehavingSystem system(Misbehaviour::kInterrupt);
  save_and_resume_a_large_model();
  EXPECT_GT(system.mishaps(), 100);
  EXPECT_EQ(log_.text(), "");
}

TEST_P(SystemTest, WhatAFileSystemLacksIsDoneWithout) {
  const MisbehavingSystem system(Misbehaviour::kLackFeatures);
  save_and_resume_a_large_model();
  EXPECT_THAT(log_.text(), HasSubstr("lock"));
  EXPECT_THAT(log_.text(), HasSubstr("sync"));
}

TEST_P(SystemTest, TheKernelsOwnNumberForALackIsUnderstood) {
  const MisbehavingSystem system(Misbehaviour::kLackFeaturesAsTheKernelSaysIt);
  save_and_resume_a_large_model();
  EXPECT_THAT(log_.text(), HasSubstr("no file locks"));
}

TEST_P(SystemTest, StaleHandlesAreTriedAgain) {
  const MisbehavingSystem system(Misbehaviour::kStaleHandles);
  save_and_resume_a_large_model();
  EXPECT_GT(system.mishaps(), 10);
  EXPECT_EQ(log_.text(), "");
}

TEST_F(FolderTest, AReservationThatIsAlwaysInterruptedIsDoneWithout) {
  ASSERT_OK_AND_ASSIGN(const auto file, posix_file_system()->create(temp_ / "f"));
  const MisbehavingSystem system(Misbehaviour::kInterruptReservations);
  EXPECT_ERROR(file->reserve(1 << 20), kUnimplemented, "reserve");
}

TEST_F(FolderTest, AFolderThatGcsfuseWillNotRenameGetsItsRemedy) {
  const MisbehavingSystem system(Misbehaviour::kRefuseRenames);
  const absl::Status status = posix_file_system()->rename(temp_.path(), run_);
  EXPECT_ERROR(status, kFailedPrecondition, "--rename-dir-limit");
  EXPECT_THAT(std::string(status.message()), ::testing::Not(HasSubstr("ulimit")));
}

TEST_F(FolderTest, WithoutLocksOnRangesTheWholeFileIsLocked) {
  const MisbehavingSystem system(Misbehaviour::kRefuseRangeLocks);
  FileSystem& fs = *posix_file_system();
  ASSERT_OK_AND_ASSIGN(auto lock, fs.lock(temp_ / "lock"));
  EXPECT_GT(system.mishaps(), 0);
  EXPECT_EQ(ending_of([&] { lock.reset(); }), "exit 0");  // A child cannot release it.
  EXPECT_ERROR(fs.lock(temp_ / "lock"), kAborted, "locked already");
  lock.reset();
  EXPECT_OK(fs.lock(temp_ / "lock"));
}

#ifdef F_FULLFSYNC
TEST_P(SystemTest, ADriveThatFailsToEmptyItsCacheFailsTheSave) {
  Trainer trainer(nullptr, in("m"), GetParam(), 100000);
  trainer.options.max_to_keep = 1;
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  {
    const MisbehavingSystem system(Misbehaviour::kFailFullSyncs);
    EXPECT_ERROR(trainer.save(2), kUnavailable, "cannot sync", "Input/output error");
  }
  EXPECT_EQ(held(), "1*");
}
#endif

TEST_P(SystemTest, AFullDiskLeavesEverythingAsItWas) {
  Trainer trainer(nullptr, in("m"), GetParam(), 100000);
  trainer.options.max_to_keep = 1;
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  const auto original = snapshot(run_);
  for (const int step : {1, 2}) {
    absl::Status status;
    {
      const ScopedLimit limit(RLIMIT_FSIZE, 50000);
      status = trainer.save(step, 1);
    }
    EXPECT_ERROR(status, kResourceExhausted, "File too large", trainer.prefix(step));
    EXPECT_TRUE(snapshot(run_) == original);
  }
  ASSERT_OK(trainer.save(2));
  EXPECT_EQ(held(), "2*");
}

TEST_P(SystemTest, ALongRunDoesNotGrow) {
  const MisbehavingSystem system(Misbehaviour::kSkipSyncs);
  Trainer trainer(nullptr, in("m"), GetParam(), 300000);
  trainer.options.keep_best = {{"loss", 2, Best::kLowest}};
  ASSERT_OK(trainer.start());

  struct Usage {
    int64_t descriptors, threads, files, heap_bytes, mapped_kib;
  };
  const auto entries = [](const std::string& folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  int step = 0;
  const auto run_for = [&](int count) {
    for (const int last = step + count; step < last && !HasFailure();) {
      ++step;
      EXPECT_OK(trainer.save(step, 0, {{{"loss", 1.0 / step}}}));
      if (step % 10 != 0) continue;
      EXPECT_OK(trainer.saver().restore_latest());
      const ScopedLimit limit(RLIMIT_FSIZE, 1000);
      trainer.save(step).IgnoreError();  // Failures must not leak either.
    }
    return Usage{entries("/proc/self/fd"), process_status("Threads:"), entries(run_),
                 static_cast<int64_t>(mallinfo2().uordblks), process_status("VmData:")};
  };
  const Usage early = run_for(50);
  const int saves = exhaustive() ? 5000 : 200;
  const Usage late = run_for(saves);
  EXPECT_EQ(late.descriptors, early.descriptors);
  EXPECT_EQ(late.files, early.files);
  // A thread that has been joined may be counted for a moment longer.
  EXPECT_LE(late.threads, early.threads + 2);
  if (kMemoryIsMeasurable) {
    // Both allow for what the allocator caches. In the long form, that is 13 bytes a save.
    // A background save registers an exit handler, of 32 bytes and a bit, which cannot be removed.
    const bool in_background = GetParam() != SavePath::kSync && GetParam() != SavePath::kFrozen;
    const int handler_bytes = in_background ? 33 * (saves + saves / 10) : 0;
    EXPECT_LT(late.heap_bytes - early.heap_bytes, (64 << 10) + handler_bytes);
    EXPECT_LT(late.mapped_kib - early.mapped_kib, 20 << 10);
  }
}

TEST(FirstReleaseTest, ItsSaverIsNotAnnotatedBeside) {
  const TempDir folder;
  Trainer trainer(nullptr, folder / "m");
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  trainer.stop();
  // That release locks the whole file.
  const int fd = open((folder / ".tfckpt-checkpoint.state-lock").c_str(), O_RDWR | O_CLOEXEC);
  struct flock whole {};
  whole.l_type = F_WRLCK;
  ASSERT_EQ(fcntl(fd, F_OFD_SETLK, &whole), 0);
  EXPECT_ERROR(pin_checkpoint(folder / "m-1"), kFailedPrecondition, "0.1");
  EXPECT_EQ(survey(nullptr, folder.path()).value_or(""), "1*");
  close(fd);
  EXPECT_OK(pin_checkpoint(folder / "m-1"));
}

INSTANTIATE_TEST_SUITE_P(, SystemTest, ::testing::ValuesIn(kSavePaths),
                         [](const auto& test) { return name_of(test.param); });

}  // namespace
}  // namespace tfckpt::test
