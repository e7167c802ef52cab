// Folders and files that several users, copies or programs have a hand in.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <thread>

#include "io/files.h"
#include "os/posix/descriptor.h"
#include "support/testing.h"
#include "tfckpt/history.h"
#include "tfckpt/saver.h"

namespace tfckpt::internal {
namespace {

using os::Descriptor;

class SharingTest : public ::testing::Test {
 protected:
  SharingTest() {
    variables_.add("weights", weights_).add("frozen", frozen_).mark_frozen("frozen");
    std::filesystem::create_directory(run_);
  }

  absl::StatusOr<Saver> open(const std::string& folder) {
    return Saver::open(variables_, folder + "/m");
  }

  // A job that expects to resume from the step before `step`, and saves that.
  void train(int64_t step) {
    ASSERT_OK_AND_ASSIGN(Saver saver, open(run_));
    ASSERT_OK_AND_ASSIGN(const RestoreReport resumed, saver.restore_latest());
    EXPECT_EQ(resumed.step, step - 1);
    EXPECT_OK(saver.save(step));
  }

  // Takes a lock as release 0.1 does, or gives no descriptor.
  static Descriptor lock_as_first_release(const std::string& path) {
    Descriptor fd = Descriptor::open(path, O_RDWR | O_CREAT);
    struct flock whole_file {};
    whole_file.l_type = F_WRLCK;
    return fcntl(fd.get(), F_OFD_SETLK, &whole_file) == 0 ? std::move(fd) : Descriptor();
  }

  test::LogCapture log_;
  test::TempDir dir_;
  const std::string run_ = dir_ / "run";
  const std::string state_lock_ = run_ + "/.tfckpt-checkpoint.state-lock";
  const std::string prefix_lock_ = run_ + "/.tfckpt-m.prefix-lock";
  std::vector<float> weights_ = {1, 2};
  std::vector<float> frozen_ = {3};
  Variables variables_;
};

TEST_F(SharingTest, ACopyMadeOfLinksIsLockedApartFromItsOriginal) {
  using std::filesystem::copy_options;
  ASSERT_OK_AND_ASSIGN(Saver original, open(run_));
  for (const auto how : {copy_options::create_hard_links, copy_options::create_symlinks}) {
    const std::string copy = dir_ / "copy";
    std::filesystem::create_directory(copy);
    for (const auto& entry : std::filesystem::directory_iterator(run_)) {
      std::filesystem::copy(entry, copy / entry.path().filename(), how);
    }
    ASSERT_OK_AND_ASSIGN(const Saver in_copy, open(copy));
    EXPECT_ERROR(open(copy), kFailedPrecondition, "another Saver");
    EXPECT_ERROR(open(run_), kFailedPrecondition, "another Saver");
    { const Saver ended = std::move(original); }
    ASSERT_OK_AND_ASSIGN(original, open(run_));
    std::filesystem::remove_all(copy);
  }
}

TEST_F(SharingTest, EveryPathToOneFolderMeetsTheSameLock) {
  ASSERT_OK_AND_ASSIGN(const Saver saver, open(run_));
  std::filesystem::create_directory_symlink(run_, dir_ / "alias");
  EXPECT_ERROR(open(dir_ / "alias"), kFailedPrecondition, "another Saver");
  std::filesystem::rename(run_, dir_ / "moved");
  EXPECT_ERROR(open(dir_ / "moved"), kFailedPrecondition, "another Saver");
}

TEST_F(SharingTest, ACopyMadeOfLinksThatTakesTheFoldersPlaceIsClaimedAgain) {
  ASSERT_OK_AND_ASSIGN(Saver saver, open(run_));
  std::filesystem::rename(run_, dir_ / "old");
  std::filesystem::copy(dir_ / "old", run_, std::filesystem::copy_options::create_hard_links);
  ASSERT_OK(saver.save(1));
  EXPECT_ERROR(open(run_), kFailedPrecondition, "another Saver");
}

// A tool that merges identical files does this, since both are empty.
TEST_F(SharingTest, TheTwoLocksMayBeOneFile) {
  test::set_file_contents(state_lock_, "");
  std::filesystem::create_hard_link(state_lock_, prefix_lock_);
  train(1);
}

TEST_F(SharingTest, ALockFileMayBeALinkToNothing) {
  std::filesystem::create_symlink(dir_ / "gone/lock", state_lock_);
  ASSERT_OK_AND_ASSIGN(const Saver saver, open(run_));
  EXPECT_ERROR(open(run_), kFailedPrecondition, "another Saver");
}

// It stands for a machine that sees another inode for the folder.
TEST_F(SharingTest, AnyByteOfAFileWithOneNameKeepsAJobOut) {
  const Descriptor fd = Descriptor::open(state_lock_, O_RDWR | O_CREAT);
  struct flock first_byte {};
  first_byte.l_type = F_WRLCK;
  first_byte.l_len = 1;
  ASSERT_EQ(fcntl(fd.get(), F_OFD_SETLK, &first_byte), 0);
  EXPECT_ERROR(open(run_), kFailedPrecondition, "another Saver");
}

TEST_F(SharingTest, ThisReleaseAndTheFirstKeepEachOtherOut) {
  {
    const Descriptor old_job = lock_as_first_release(state_lock_);
    ASSERT_TRUE(old_job);
    EXPECT_ERROR(open(run_), kFailedPrecondition, "another Saver");
  }
  ASSERT_OK_AND_ASSIGN(const Saver saver, open(run_));
  EXPECT_FALSE(lock_as_first_release(state_lock_));
}

TEST_F(SharingTest, TheRemedyForADeadHostsLockWorksAndStopsOneThatWasAlive) {
  ASSERT_OK_AND_ASSIGN(Saver thought_dead, open(run_));
  EXPECT_ERROR(open(run_), kFailedPrecondition, "NFS",
               "delete " + state_lock_ + " and " + prefix_lock_);
  std::filesystem::remove(state_lock_);
  std::filesystem::remove(prefix_lock_);
  ASSERT_OK_AND_ASSIGN(Saver next, open(run_));
  EXPECT_OK(next.save(1));
  EXPECT_ERROR(thought_dead.save(2), kFailedPrecondition, "another Saver");
}

TEST_F(SharingTest, ALeasedFileOpensOnceItsHolderLetsGo) {
  const auto before = std::signal(SIGIO, SIG_IGN);
  FileSystem& fs = *posix_file_system();
  test::set_file_contents(dir_ / "f", "x");
  for (const bool to_lock : {false, true}) {
    const Descriptor fd = Descriptor::open(dir_ / "f", O_RDONLY);
    if (fcntl(fd.get(), F_SETLEASE, F_WRLCK) != 0) GTEST_SKIP() << "this folder has no leases";
    std::thread holder([&] {
      while (fcntl(fd.get(), F_GETLEASE) == F_WRLCK) std::this_thread::yield();
      fcntl(fd.get(), F_SETLEASE, F_UNLCK);
    });
    EXPECT_OK(to_lock ? fs.lock(dir_ / "f").status() : fs.open(dir_ / "f").status());
    holder.join();
  }
  std::signal(SIGIO, before);
}

class SecondUserTest : public SharingTest {
 protected:
  void SetUp() override {
    if (geteuid() != 0 || chown(dir_.path().c_str(), kUser, kUser) != 0) {
      GTEST_SKIP() << "only root can become another user";
    }
    bool can_enter = false;
    as_second_user([&] { can_enter = posix_file_system()->stat(run_).ok(); });
    if (!can_enter) GTEST_SKIP() << "another user cannot reach " << run_;
  }
  ~SecondUserTest() override { umask(umask_before_); }

  static void as_second_user(const std::function<void()>& work) {
    ASSERT_EQ(setegid(kUser) + seteuid(kUser), 0);
    work();
    ASSERT_EQ(seteuid(0), 0);
    ASSERT_EQ(setegid(0), 0);
  }

  static constexpr uid_t kUser = 54321;
  const mode_t umask_before_ = umask(022);
};

TEST_F(SecondUserTest, GoesOnInAFolderThatTheyMayWrite) {
  chmod(run_.c_str(), 0777);
  train(1);
  as_second_user([&] {
    train(2);
    EXPECT_OK(pin_checkpoint(run_ + "/m-1"));
    EXPECT_TRUE(lock_as_first_release(state_lock_));
  });
  train(3);
  // Linux can be set to refuse a link to another user's file, and the Saver says so once.
  EXPECT_THAT(log_.text(), ::testing::MatchesRegex("([^\n]*cannot share files[^\n]*\n)?"));
}

TEST_F(SecondUserTest, LocksAFileThatTheyMayOnlyRead) {
  train(1);
  chmod(run_.c_str(), 0777);
  {
    ASSERT_OK_AND_ASSIGN(const Saver first, open(run_));
    as_second_user([&] { EXPECT_ERROR(open(run_), kFailedPrecondition, "another Saver"); });
  }
  absl::StatusOr<Saver> second;
  as_second_user([&] {
    train(2);
    second = open(run_);
    EXPECT_ERROR(open(run_), kFailedPrecondition, "another Saver");
  });
  ASSERT_OK(second);
  EXPECT_ERROR(open(run_), kFailedPrecondition, "another Saver");
  EXPECT_FALSE(lock_as_first_release(state_lock_));
}

TEST_F(SecondUserTest, InspectsAFolderThatTheyMayNotWriteButCannotLockIt) {
  chmod(run_.c_str(), 0755);
  train(1);
  as_second_user([&] {
    EXPECT_EQ(list_checkpoints(run_).value().size(), 1U);
    EXPECT_OK(Restorer(variables_).restore(run_));
    EXPECT_ERROR(open(run_), kPermissionDenied, state_lock_);
  });
}

TEST_F(SecondUserTest, IsToldWhoseUmaskKeepsThemOut) {
  chmod(run_.c_str(), 0777);
  umask(077);
  train(1);
  as_second_user([&] {
    ASSERT_OK_AND_ASSIGN(Saver saver, open(run_));
    EXPECT_ERROR(saver.restore_latest(), kPermissionDenied, "user 0", "0600", "chmod -R");
  });
  chmod(state_lock_.c_str(), 0600);
  as_second_user([&] { EXPECT_ERROR(open(run_), kPermissionDenied, "user 0", "delete it"); });
}

TEST_F(SecondUserTest, IsToldOfAStickyFolderAndHarmsNothing) {
  chmod(run_.c_str(), 01777);
  train(1);
  as_second_user([&] {
    ASSERT_OK_AND_ASSIGN(Saver saver, open(run_));
    ASSERT_OK(saver.restore_latest());
    EXPECT_ERROR(saver.save(2), kPermissionDenied, "sticky", "chmod -t");
  });
  train(2);
}

}  // namespace
}  // namespace tfckpt::internal
