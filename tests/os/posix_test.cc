#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "io/files.h"
#include "os/posix/descriptor.h"
#include "support/random_bytes.h"
#include "support/testing.h"

namespace tfckpt::internal {
namespace {

using os::Descriptor;
using os::optional_operation_error;
using os::os_error;

class PosixTest : public ::testing::Test {
 protected:
  size_t open_descriptors() { return fs_.list("/dev/fd").value().size(); }

  test::TempDir dir_;
  FileSystem& fs_ = *posix_file_system();
};

// Lowers a soft limit for as long as it lives.
class SoftLimit {
 public:
  SoftLimit(decltype(RLIMIT_FSIZE) resource, rlim_t value) : resource_(resource) {
    EXPECT_EQ(getrlimit(resource, &before_), 0);
    const rlimit lowered{value, before_.rlim_max};
    EXPECT_EQ(setrlimit(resource, &lowered), 0);
  }
  ~SoftLimit() { setrlimit(resource_, &before_); }

 private:
  decltype(RLIMIT_FSIZE) resource_;
  rlimit before_{};
};

TEST_F(PosixTest, ErrorsNameThePathAndTellTheirKindsApart) {
  test::set_file_contents(dir_ / "file", "x");
  EXPECT_ERROR(fs_.open(dir_ / "none"), kNotFound, dir_ / "none", "No such file");
  EXPECT_ERROR(fs_.stat(dir_ / "file/below"), kNotFound, "file/below");
  EXPECT_ERROR(fs_.list(dir_ / "none"), kNotFound, "list");
  EXPECT_ERROR(fs_.rename(dir_ / "none", dir_ / "b"), kNotFound, dir_ / "none", dir_ / "b");
  EXPECT_ERROR(fs_.create(dir_ / "file"), kAlreadyExists, dir_ / "file");
  EXPECT_ERROR(fs_.make_directory(dir_ / "file"), kAlreadyExists, dir_ / "file");
  EXPECT_ERROR(fs_.open(dir_.path()), kFailedPrecondition, "a directory");
  EXPECT_ERROR(fs_.remove(dir_ / std::string_view("file\0x", 6)), kInvalidArgument, "NUL");
  EXPECT_EQ(test::file_contents(dir_ / "file"), "x");
}

TEST_F(PosixTest, NoErrnoPassesForDamageOrForAMissingFeature) {
  for (int error = 1; error < 134; ++error) {
    const absl::Status status = os_error(error, "read", "p");
    EXPECT_FALSE(status.ok() || absl::IsDataLoss(status) || absl::IsUnimplemented(status))
        << status;
  }
  for (const int error : {ENOLCK, ENOSYS, EINVAL, EOPNOTSUPP}) {
    EXPECT_ERROR(optional_operation_error(error, "lock", "p"), kUnimplemented, "cannot lock p");
  }
  EXPECT_ERROR(optional_operation_error(EIO, "sync", "p"), kUnavailable, "Input/output error");
  EXPECT_ERROR(optional_operation_error(ENOSPC, "link", "p"), kResourceExhausted, "No space");
}

TEST_F(PosixTest, AFifoIsRefusedWithoutWaitingForAWriter) {
  ASSERT_EQ(mkfifo((dir_ / "fifo").c_str(), 0600), 0);
  EXPECT_ERROR(fs_.open(dir_ / "fifo"), kFailedPrecondition, "not a regular file");
}

TEST_F(PosixTest, AnOpenFileOutlivesItsNameInEveryWayOfReading) {
  const std::string bytes = test::random_bytes(10'000);
  ASSERT_OK(write_new_file(fs_, dir_ / "a", bytes));
  ASSERT_OK_AND_ASSIGN(const auto file, fs_.open(dir_ / "a"));
  ASSERT_OK(write_new_file(fs_, dir_ / "b", std::string(10'000, 'b')));
  ASSERT_OK(fs_.rename(dir_ / "b", dir_ / "a"));

  EXPECT_TRUE(read_file(*file, "a", 10'000).value() == bytes);
  ASSERT_OK_AND_ASSIGN(const auto mapping, file->map());
  EXPECT_TRUE(test::as_text({mapping.get(), bytes.size()}) == bytes);
  ASSERT_OK_AND_ASSIGN(const Buffer buffer, Buffer::allocate(3 * kDirectIoAlignment));
  const absl::StatusOr<size_t> count = file->read_direct(0, {buffer.data(), buffer.size()});
  if (absl::IsUnimplemented(count.status())) GTEST_SKIP() << count.status();
  ASSERT_OK(count);
  EXPECT_TRUE(test::as_text({buffer.data(), *count}) == bytes);
}

TEST_F(PosixTest, OffsetsPassFourGiB) {
  constexpr uint64_t kFar = uint64_t{5} << 30;
  std::string bytes = "far";
  ASSERT_OK_AND_ASSIGN(const auto out, fs_.create(dir_ / "sparse"));
  ASSERT_OK(write_fully(*out, kFar, test::as_span(bytes)));
  ASSERT_OK_AND_ASSIGN(const auto in, fs_.open(dir_ / "sparse"));
  EXPECT_EQ(in->info().size, kFar + 3);
  ASSERT_OK(read_exactly(*in, "sparse", kFar - 1, test::as_span(bytes)));
  EXPECT_EQ(bytes, std::string("\0fa", 3));
}

TEST_F(PosixTest, ALinkIsToTheFileAndNotToASymbolicLink) {
  test::set_file_contents(dir_ / "a", "x");
  ASSERT_EQ(symlink("a", (dir_ / "soft").c_str()), 0);
  ASSERT_OK(fs_.link(dir_ / "soft", dir_ / "hard"));
  EXPECT_EQ(fs_.stat(dir_ / "hard")->inode, fs_.stat(dir_ / "a")->inode);
  ASSERT_OK(fs_.remove(dir_ / "a"));
  EXPECT_EQ(test::file_contents(dir_ / "hard"), "x");
}

TEST_F(PosixTest, AFileSizeLimitIsAStatusAndNotASignal) {
  ASSERT_OK_AND_ASSIGN(const auto file, fs_.create(dir_ / "a"));
  absl::Status reserved;
  absl::Status written;
  {
    const SoftLimit limit(RLIMIT_FSIZE, 1000);
    reserved = file->reserve(2000);
    written = write_new_file(fs_, dir_ / "b", std::string(2000, 'x'));
  }
  if (!absl::IsUnimplemented(reserved)) {
    EXPECT_ERROR(reserved, kResourceExhausted, "File too large");
  }
  EXPECT_ERROR(written, kResourceExhausted, dir_ / "b", "File too large", "ulimit -f");
  EXPECT_ERROR(fs_.stat(dir_ / "b"), kNotFound, "b");
}

TEST_F(PosixTest, ManyFilesTakeAboutOneDescriptorEachAndPassTheSoftLimit) {
  test::set_file_contents(dir_ / "a", std::string(kDirectIoAlignment, 'x'));
  ASSERT_OK_AND_ASSIGN(const Buffer buffer, Buffer::allocate(kDirectIoAlignment));
  const test::LogCapture log;
  const size_t before = open_descriptors();
  const SoftLimit limit(RLIMIT_NOFILE, before + 100);
  std::vector<std::unique_ptr<ReadableFile>> files(200);
  for (auto& file : files) {
    ASSERT_OK_AND_ASSIGN(file, fs_.open(dir_ / "a"));
    const absl::Status status = file->read_direct(0, {buffer.data(), buffer.size()}).status();
    ASSERT_TRUE(status.ok() || absl::IsUnimplemented(status)) << status;
  }
  EXPECT_LE(open_descriptors(), before + 220);
  EXPECT_THAT(log.text(), ::testing::HasSubstr("raised the limit on open files"));
  files.clear();
  EXPECT_EQ(open_descriptors(), before);
}

TEST_F(PosixTest, DescriptorsAreNotPassedToOtherPrograms) {
  const Descriptor fd = Descriptor::open(dir_.path(), O_RDONLY);
  EXPECT_EQ(fcntl(fd.get(), F_GETFD), FD_CLOEXEC);
}

TEST_F(PosixTest, ALockExcludesItsOwnProcessUntilItIsDestroyed) {
  ASSERT_OK_AND_ASSIGN(auto lock, fs_.lock(dir_ / "lock"));
  ASSERT_OK(fs_.open(dir_ / "lock"));  // Closing this would release a classic POSIX lock.
  EXPECT_ERROR(fs_.lock(dir_ / "lock"), kAborted, dir_ / "lock");
  EXPECT_ERROR(fs_.lock(dir_ / "lock"), kAborted, "locked already");
  lock.reset();
  EXPECT_OK(fs_.lock(dir_ / "lock"));
}

TEST_F(PosixTest, AForkedChildCannotReleaseTheLock) {
  ASSERT_OK_AND_ASSIGN(auto lock, fs_.lock(dir_ / "lock"));
  const pid_t child = fork();
  if (child == 0) {
    lock.reset();
    _exit(0);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_ERROR(fs_.lock(dir_ / "lock"), kAborted, "lock");
}

TEST_F(PosixTest, AForkedChildDoesNotKeepTheLockOfADeadHolder) {
  int ready[2];
  int release[2];
  ASSERT_EQ(pipe(ready) + pipe(release), 0);
  char byte = 0;
  const pid_t holder = fork();
  if (holder == 0) {
    const auto lock = fs_.lock(dir_ / "lock");
    close(release[1]);
    if (lock.ok() && fork() == 0) _exit(write(ready[1], "!", 1) + read(release[0], &byte, 1) != 1);
    _exit(0);
  }
  close(ready[1]);
  ASSERT_EQ(waitpid(holder, nullptr, 0), holder);
  EXPECT_EQ(read(ready[0], &byte, 1), 1);
  EXPECT_OK(fs_.lock(dir_ / "lock"));
  for (const int fd : {ready[0], release[0], release[1]}) close(fd);
}

}  // namespace
}  // namespace tfckpt::internal
