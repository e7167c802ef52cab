// Locks of the POSIX file system.
//
// A lock belongs to an open file description, not to the process, so that two
// holders in one process exclude each other and closing some other descriptor of
// the file does not release it. fork() shares descriptions with the child, which
// would keep the lock alive after its holder died, so the child closes its copies.

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "os/mutex.h"
#include "os/posix/descriptor.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

struct OpenLocks {
  Mutex mutex;
  std::set<Descriptor*> descriptors ABSL_GUARDED_BY(mutex);
};

// Never destroyed: a lock in static storage may outlive it otherwise.
OpenLocks& open_locks() {
  static auto* const instance = new OpenLocks;
  return *instance;
}

// The mutex is held across fork(), so that the child gets a whole list.
void before_fork() ABSL_EXCLUSIVE_LOCK_FUNCTION(open_locks().mutex) { open_locks().mutex.lock(); }

void after_fork_in_parent() ABSL_UNLOCK_FUNCTION(open_locks().mutex) {
  open_locks().mutex.unlock();
}

void after_fork_in_child() ABSL_UNLOCK_FUNCTION(open_locks().mutex) {
  for (Descriptor* fd : open_locks().descriptors) fd->close();
  open_locks().mutex.unlock();
}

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
    const MutexLock guard(open_locks().mutex);
    open_locks().descriptors.erase(&fd_);
    // Closing is not enough while a child that is starting up has a copy.
    if (fd_) set_lock(fd_, false);
    fd_.close();
  }

  absl::Status acquire(const std::string& path) {
    const MutexLock guard(open_locks().mutex);
    open_locks().descriptors.insert(&fd_);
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
  [[maybe_unused]] static const int registered =
      pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  auto lock = std::make_unique<PosixFileLock>();
  TFCKPT_RETURN_IF_ERROR(lock->acquire(path));
  return lock;
}

}  // namespace tfckpt::os
