#include "os/posix/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace tfckpt::os {
namespace {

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

}  // namespace

Descriptor Descriptor::open(const std::string& path, int flags) {
  return Descriptor(uninterrupted(
      [&] { return ::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666); }));
}

int Descriptor::close() {
  // An interrupted close has released the descriptor, so it must not be repeated.
  return fd_ < 0 || ::close(std::exchange(fd_, -1)) == 0 || errno == EINTR ? 0 : errno;
}

absl::Status os_error(int error, std::string_view operation, std::string_view path) {
  const char* remedy = "";
  if (error == EMFILE) remedy = " (raise the limit with `ulimit -n`)";
  if (error == EFBIG) remedy = " (for the file system, or for `ulimit -f`)";
  return {code_for_errno(error), absl::StrFormat("cannot %s %s: %s%s", operation, path,
                                                 std::generic_category().message(error), remedy)};
}

absl::Status optional_operation_error(int error, std::string_view operation,
                                      std::string_view path) {
  absl::Status status = os_error(error, operation, path);
  for (const int refusal : {ENOSYS, ENOTSUP, EOPNOTSUPP, EINVAL, ENOLCK, ENODEV, ENOTTY}) {
    if (error == refusal) return absl::UnimplementedError(status.message());
  }
  return status;
}

absl::Status check_path(std::string_view path) {
  if (path.find('\0') == std::string_view::npos) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("the path \"%s\" has a NUL character in it",
                                                    absl::Utf8SafeCHexEscape(std::string(path))));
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
  return info;
}

int sync_descriptor(int fd) {
#ifdef F_FULLFSYNC  // On macOS, fsync stops at the drive's cache.
  if (uninterrupted([&] { return fcntl(fd, F_FULLFSYNC); }) == 0) return 0;
  if (errno != ENOTSUP && errno != EINVAL && errno != ENOTTY) return errno;
#endif
  return uninterrupted([&] { return fsync(fd); }) == 0 ? 0 : errno;
}

}  // namespace tfckpt::os
