// Locks of the POSIX file system.
//
// A lock belongs to an open file description, not to the process, so that two
// holders in one process exclude each other and closing some other descriptor of
// the file does not release it. fork() shares descriptions with the child, which
// would keep the lock alive after its holder died, so the child closes its copies.

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>

#include <mutex>
#include <set>

#include "base/text.h"
#include "io/posix.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

struct OpenLocks {
  std::mutex mutex;
  std::set<Descriptor*> descriptors;
};

// Never destroyed: a lock in static storage may outlive it otherwise.
OpenLocks& open_locks() {
  static OpenLocks* const instance = [] {
    static auto* const locks = new OpenLocks;
    pthread_atfork([] { locks->mutex.lock(); }, [] { locks->mutex.unlock(); },
                   [] {
                     for (Descriptor* fd : locks->descriptors) fd->close();
                     locks->mutex.unlock();
                   });
    return locks;
  }();
  return *instance;
}

// 0, or the errno.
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
    const std::lock_guard guard(open_locks().mutex);
    open_locks().descriptors.erase(&fd_);
    // Closing is not enough while a child that is starting up has a copy.
    if (fd_) set_lock(fd_, false);
    fd_.close();
  }

  absl::Status acquire(const std::string& path) {
    const std::lock_guard guard(open_locks().mutex);
    open_locks().descriptors.insert(&fd_);
    Descriptor fd = Descriptor::open(path, O_RDWR | O_CREAT);
    if (!fd) return os_error(errno, "open the lock file", path);
    const int error = set_lock(fd, true);
    if (error == EAGAIN || error == EACCES) {
      return absl::AbortedError(cat("cannot lock ", path, ": it is locked already"));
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

}  // namespace tfckpt::internal
