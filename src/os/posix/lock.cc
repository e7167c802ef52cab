// Locks of the POSIX file system.
//
// A lock belongs to an open file description, not to the process, so that two
// holders in one process exclude each other and closing some other descriptor of
// the file does not release it. fork() shares descriptions with the child, which
// would keep the lock alive after its holder died, so the descriptor is private.
//
// A holder locks the one byte that lock_byte() chooses. Release 0.1 locks every byte, and so
// conflicts with any holder.
//
// A user who may not write the file can only take a shared lock. That keeps writers out, and the
// holder then checks that no other shares it.
//
// Linux has such locks, and so has macOS, whose headers name them from release 14 on. Without them,
// as on a Mac's SMB mounts, flock() takes the whole file, and that too belongs to the description.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "os/file_system.h"
#include "os/posix/descriptor.h"
#include "os/thread_role.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

// Lets all who may write the folder write the new lock file, and anybody read it. It stays empty.
void share_like_folder(const Descriptor& fd, const struct stat& folder) {
  mode_t mode = 0644 | (folder.st_mode & S_IWOTH);
  if ((folder.st_mode & S_IWGRP) != 0 &&
      (fchown(fd.get(), static_cast<uid_t>(-1), folder.st_gid) == 0 || (mode & S_IWOTH) != 0)) {
    mode |= S_IWGRP;
  }
  fchmod(fd.get(), mode);
}

// For writing if possible. After a failure errno has the reason.
Descriptor open_lock_file(const std::string& path, const struct stat& folder) {
  // In a sticky folder, O_CREAT may be refused for another user's file even though it exists.
  Descriptor fd = open_shared_file(path, O_RDWR);
  if (!fd && errno == ENOENT) {
    struct stat name {};
    // A symbolic link that leads nowhere, as in a copy of a run that has since been deleted.
    if (lstat(path.c_str(), &name) == 0 && S_ISLNK(name.st_mode)) unlink(path.c_str());
    fd = open_shared_file(path, O_RDWR | O_CREAT | O_EXCL);
    if (fd) share_like_folder(fd, folder);
    if (fd || errno != EEXIST) return fd;
    fd = open_shared_file(path, O_RDWR);
  }
  if (fd || (errno != EACCES && errno != EPERM && errno != EROFS)) return fd;
  // Somebody who cannot save in the folder has no business keeping out those who can.
  if (faccessat(AT_FDCWD, folder_of(path).c_str(), W_OK, AT_EACCESS) != 0) return fd;
  return open_shared_file(path, O_RDONLY);
}

#ifdef F_OFD_SETLK
// Returns the lock that the system hands back, or none with the reason in errno.
std::optional<struct flock> control_lock(const Descriptor& fd, int command, int type, off_t start,
                                         off_t end) {
  struct flock range {};
  range.l_type = static_cast<decltype(range.l_type)>(type);
  range.l_whence = SEEK_SET;
  range.l_start = start;
  range.l_len = end - start;
  if (uninterrupted([&] { return fcntl(fd.get(), command, &range); }) != 0) return std::nullopt;
  return range;
}

bool others_hold_any(const Descriptor& fd, off_t start, off_t end) {
  if (start == end) return false;
  const std::optional<struct flock> found = control_lock(fd, F_OFD_GETLK, F_WRLCK, start, end);
  return found && found->l_type != F_UNLCK;
}

// Returns 0, or the errno.
int lock_own_byte(const Descriptor& fd, const std::string& path, const struct stat& folder) {
  struct stat name {};
  if (with_fresh_lookup([&] { return lstat(path.c_str(), &name); }) != 0) return errno;
  const bool is_link = S_ISLNK(name.st_mode);
  // Symbolic links have their bytes above those of the names that lead straight to the file.
  const off_t byte =
      lock_byte(folder.st_ino, path.substr(path.rfind('/') + 1)) + (is_link ? kLockBytes : 0);
  const bool writable = (fcntl(fd.get(), F_GETFL) & O_ACCMODE) == O_RDWR;
  if (!control_lock(fd, F_OFD_SETLK, writable ? F_WRLCK : F_RDLCK, byte, byte + 1)) return errno;
  if (!writable && others_hold_any(fd, byte, byte + 1)) return EAGAIN;
  // Two machines may see different inodes for one folder. But if the file has just one name, then
  // whoever holds another byte is in this folder too.
  const bool has_one_name = !is_link && name.st_nlink <= 1;
  return has_one_name && (others_hold_any(fd, 0, byte) || others_hold_any(fd, byte + 1, kLockBytes))
             ? EAGAIN
             : 0;
}
#endif

// Does not wait. Returns 0, or the errno.
int acquire_lock(const Descriptor& fd, [[maybe_unused]] const std::string& path,
                 [[maybe_unused]] const struct stat& folder) {
#ifdef F_OFD_SETLK
  const int error = lock_own_byte(fd, path, folder);
  if (error != EINVAL && error != ENOTSUP) return error;
#endif
  return uninterrupted([&] { return flock(fd.get(), LOCK_EX | LOCK_NB); }) == 0 ? 0 : errno;
}

void release_lock(const Descriptor& fd) {
#ifdef F_OFD_SETLK
  if (control_lock(fd, F_OFD_SETLK, F_UNLCK, 0, 2 * kLockBytes)) return;
#endif
  uninterrupted([&] { return flock(fd.get(), LOCK_UN); });
}

absl::Status lock_file_error(int error, const std::string& path) {
  const bool unreadable =
      error == EACCES && faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) != 0;
  const std::string owner = unreadable ? describe_other_owner(path) : "";
  return with_hint(os_error(error, "open the lock file", path),
                   owner.empty() ? "" : owner + "; if no job is running there, delete it");
}

class PosixFileLock final : public FileLock {
 public:
  ~PosixFileLock() override {
    // Closing is not enough while a child that is starting up has a copy.
    if (fd_) release_lock(fd_);
  }

  absl::Status acquire(const std::string& path) {
    const ScopedRole role(&ThreadRole::opens_private_files);
    struct stat folder {};
    if (with_fresh_lookup([&] { return stat(folder_of(path).c_str(), &folder); }) != 0) {
      return lock_file_error(errno, path);
    }
    // It is this object's at once, so that a refusal gives back whatever was locked.
    fd_ = open_lock_file(path, folder);
    if (!fd_) return lock_file_error(errno, path);
    const int error = acquire_lock(fd_, path, folder);
    if (error == EAGAIN || error == EACCES) {
      return absl::AbortedError(absl::StrCat("cannot lock ", path, ": it is locked already"));
    }
    return error == 0 ? absl::OkStatus() : optional_operation_error(error, "lock", path);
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

bool is_locked_by_first_release([[maybe_unused]] const std::string& path) {
#ifdef F_OFD_SETLK
  // No later release locks a byte this far out.
  const Descriptor fd = open_shared_file(path, O_RDONLY | O_NONBLOCK);
  return fd && others_hold_any(fd, 2 * kLockBytes, 2 * kLockBytes + 1);
#else
  return false;
#endif
}

}  // namespace tfckpt::os
