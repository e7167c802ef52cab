#include "os/posix/descriptor.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "os/file_system.h"
#include "os/mutex.h"
#include "os/thread_role.h"

namespace tfckpt::os {
namespace {

// ENOTSUPP. It is meant to stay inside Linux, but Lustre, Cray's DVS and NFS let it out.
constexpr int kKernelNotSupported = 524;

absl::StatusCode code_for_errno(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return absl::StatusCode::kNotFound;
    case EEXIST:
      return absl::StatusCode::kAlreadyExists;
    case EACCES:
    case EPERM:
    case EROFS:
      return absl::StatusCode::kPermissionDenied;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
      return absl::StatusCode::kResourceExhausted;
    case EILSEQ:  // APFS takes only names in UTF-8.
    case EINVAL:
    case ENAMETOOLONG:
      return absl::StatusCode::kInvalidArgument;
    case EISDIR:
    case ELOOP:
    case ENOTEMPTY:
    case ENXIO:
    case EXDEV:
      return absl::StatusCode::kFailedPrecondition;
    default:  // EIO among them: the device failed, and the bytes may well be fine.
      return absl::StatusCode::kUnavailable;
  }
}

// The mutex is held while one is opened or closed, and across fork(), so a child's list is exact.
struct PrivateDescriptors {
  Mutex mutex;
  std::vector<int> numbers ABSL_GUARDED_BY(mutex);
};

// Never destroyed: a file in static storage may outlive it otherwise.
PrivateDescriptors& private_descriptors() {
  static auto* const instance = [] {
    auto* const made = new PrivateDescriptors;
    pthread_atfork([]() ABSL_NO_THREAD_SAFETY_ANALYSIS { private_descriptors().mutex.lock(); },
                   []() ABSL_NO_THREAD_SAFETY_ANALYSIS { private_descriptors().mutex.unlock(); },
                   []() ABSL_NO_THREAD_SAFETY_ANALYSIS {
                     PrivateDescriptors& all = private_descriptors();
                     for (const int fd : all.numbers) ::close(fd);
                     all.numbers.clear();
                     all.mutex.unlock();
                   });
    return made;
  }();
  return *instance;
}

int open_descriptor(const std::string& path, int flags) {
  return uninterrupted(
      [&] { return ::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666); });
}

// An interrupted close has released the descriptor, so it must not be repeated.
int close_descriptor(int fd) { return ::close(fd) == 0 || errno == EINTR ? 0 : errno; }

}  // namespace

Descriptor Descriptor::open(const std::string& path, int flags) {
  if ((flags & O_ACCMODE) == O_RDONLY && !thread_role().opens_private_files) {
    return Descriptor(open_descriptor(path, flags));
  }
  Descriptor opened;
  PrivateDescriptors& all = private_descriptors();
  const MutexLock lock(all.mutex);
  all.numbers.reserve(all.numbers.size() + 1);
  opened.private_to_.emplace();
  opened.fd_ = open_descriptor(path, flags);
  if (opened) all.numbers.push_back(opened.fd_);
  return opened;
}

int Descriptor::close() {
  const int fd = get();
  fd_ = -1;
  if (fd < 0) return 0;
  if (!private_to_) return close_descriptor(fd);
  PrivateDescriptors& all = private_descriptors();
  const MutexLock lock(all.mutex);
  all.numbers.erase(std::find(all.numbers.begin(), all.numbers.end(), fd));
  return close_descriptor(fd);
}

Descriptor open_shared_file(const std::string& path, int flags) {
  // The first attempt asks for the lease back, and Linux takes it by force after 45 seconds.
  constexpr std::chrono::milliseconds kPause(10);
  constexpr int kMostPauses = 6000;
  Descriptor fd;
  for (int pauses = 0;; ++pauses) {
    with_fresh_lookup([&] {
      fd = Descriptor::open(path, flags);
      return fd.get();
    });
    if (fd || errno != EWOULDBLOCK || pauses == kMostPauses) return fd;
    std::this_thread::sleep_for(kPause);
  }
}

absl::Status os_error(int error, std::string_view operation, std::string_view path) {
  if (error == kKernelNotSupported) error = EOPNOTSUPP;
  const char* remedy = "";
  if (error == EMFILE) remedy = " (raise the limit with `ulimit -n`)";
  if (error == ENOSPC || error == EDQUOT) remedy = kNoSpaceRemedy;
  if (error == EFBIG) remedy = " (for the file system, or for `ulimit -f`)";
  return {code_for_errno(error),
          absl::StrCat("cannot ", std::string(operation), " ", std::string(path), ": ",
                       std::generic_category().message(error), remedy)};
}

bool means_unsupported(int error) {
  // ENOTSUP and EOPNOTSUPP are one number on Linux, and two on macOS.
  const auto refusals = {ENOSYS, ENOTSUP, EOPNOTSUPP, EINVAL,
                         ENOLCK, ENODEV,  ENOTTY,     kKernelNotSupported};
  return std::find(refusals.begin(), refusals.end(), error) != refusals.end();
}

absl::Status optional_operation_error(int error, std::string_view operation,
                                      std::string_view path) {
  absl::Status status = os_error(error, operation, path);
  return means_unsupported(error) ? absl::UnimplementedError(status.message()) : status;
}

absl::Status reading_error(int error, std::string_view operation, std::string_view path) {
  absl::Status status = os_error(error, operation, path);
  if (error != ESTALE) return status;
  return with_hint(absl::AbortedError(status.message()),
                   "another machine has deleted or replaced it; try again");
}

std::string describe_other_owner(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || status.st_uid == geteuid()) return "";
  const mode_t mode = status.st_mode;
  return absl::StrCat("it belongs to user ", status.st_uid, " and has mode 0", mode >> 6 & 7,
                      mode >> 3 & 7, mode & 7);
}

FileInfo to_file_info(const struct stat& status) {
#ifdef __APPLE__
  const timespec& time = status.st_mtimespec;
#else
  const timespec& time = status.st_mtim;
#endif
  FileInfo info;
  info.size = static_cast<uint64_t>(status.st_size);
  info.is_directory = S_ISDIR(status.st_mode);
  info.modified = static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  info.device = static_cast<uint64_t>(status.st_dev);
  info.inode = static_cast<uint64_t>(status.st_ino);
  info.links = static_cast<uint64_t>(status.st_nlink);
  return info;
}

int sync_descriptor(int fd) {
  if (uninterrupted([&] { return fsync(fd); }) != 0) return errno;
#ifdef F_FULLFSYNC
  // On macOS, fsync stops at the drive's cache, and this empties that. It is no substitute for
  // fsync: many network and FUSE mounts refuse it, and on SMB it does not wait for the writes.
  if (uninterrupted([&] { return fcntl(fd, F_FULLFSYNC); }) != 0 && !means_unsupported(errno)) {
    return errno;
  }
#endif
  return 0;
}

}  // namespace tfckpt::os
