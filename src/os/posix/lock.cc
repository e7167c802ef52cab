// Locks of the POSIX file system.
//
// A lock belongs to an open file description, not to the process, so that two
// holders in one process exclude each other and closing some other descriptor of
// the file does not release it. fork() shares descriptions with the child, which
// would keep the lock alive after its holder died, so the descriptor is private.

#include <fcntl.h>
#include <sys/file.h>

#include "absl/strings/str_cat.h"
#include "os/posix/descriptor.h"
#include "os/thread_role.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

// Takes or releases the lock, without waiting. Returns 0, or the errno.
int set_lock(const Descriptor& fd, bool held) {
#ifdef F_OFD_SETLK
  struct flock whole_file {};
  whole_file.l_type = held ? F_WRLCK : F_UNLCK;
  whole_file.l_whence = SEEK_SET;
  if (uninterrupted([&] { return fcntl(fd.get(), F_OFD_SETLK, &whole_file); }) == 0) return 0;
  if (errno != EINVAL) return errno;
#endif
  const int operation = held ? LOCK_EX | LOCK_NB : LOCK_UN;
  return uninterrupted([&] { return flock(fd.get(), operation); }) == 0 ? 0 : errno;
}

class PosixFileLock final : public FileLock {
 public:
  ~PosixFileLock() override {
    // Closing is not enough while a child that is starting up has a copy.
    if (fd_) set_lock(fd_, false);
  }

  absl::Status acquire(const std::string& path) {
    const ScopedRole role(&ThreadRole::opens_private_files);
    Descriptor fd = Descriptor::open(path, O_RDWR | O_CREAT);
    if (!fd) return os_error(errno, "open the lock file", path);
    const int error = set_lock(fd, true);
    if (error == EAGAIN || error == EACCES) {
      return absl::AbortedError(absl::StrCat("cannot lock ", path, ": it is locked already"));
    }
    if (error != 0) return optional_operation_error(error, "lock", path);
    fd_ = std::move(fd);
    return absl::OkStatus();
  }

 private:
  Descriptor fd_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileLock>> lock_posix_file(const std::string& path) {
  TFCKPT_RETURN_IF_ERROR(check_path(path));
  auto lock = std::make_unique<PosixFileLock>();
  TFCKPT_RETURN_IF_ERROR(lock->acquire(path));
  return lock;
}

}  // namespace tfckpt::os
