// What the parts of the POSIX file system share: descriptors, and errno as a status.

#ifndef TFCKPT_OS_POSIX_DESCRIPTOR_H_
#define TFCKPT_OS_POSIX_DESCRIPTOR_H_

#include <sys/stat.h>

#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "os/file_rules.h"
#include "os/file_system.h"
#include "tfckpt/file_system.h"
#include "tfckpt/internal/owning_process.h"

namespace tfckpt::os {

// Owns a file descriptor, or holds -1.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept { *this = std::move(other); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(private_to_, other.private_to_);
    return *this;
  }
  ~Descriptor() { close(); }

  // Opens a descriptor that exec() will close, and never waits for a FIFO's other end.
  // After a failure errno has the reason.
  //
  // The descriptor is private if it can write, or if the thread's role says so. fork() closes a
  // private descriptor in the child, which would otherwise keep its lock alive, and its file on the
  // disk long after that was deleted.
  static Descriptor open(const std::string& path, int flags);

  explicit operator bool() const { return get() >= 0; }
  int get() const { return private_to_ && private_to_->inherited() ? -1 : fd_; }

  // Returns 0, or the errno.
  int close();

 private:
  int fd_ = -1;
  std::optional<internal::OwningProcess> private_to_;
};

// Repeats a system call that a signal interrupts.
template <typename Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// Repeats a call, a few times, also when a network file system finds that what it remembered of
// the file is stale, which makes it look again.
template <typename Call>
auto with_fresh_lookup(Call call) {
  constexpr int kAttempts = 4;
  auto result = uninterrupted(call);
  for (int i = 1; i < kAttempts && result < 0 && errno == ESTALE; ++i) result = uninterrupted(call);
  return result;
}

// Descriptor::open() for a file that others may be using. It looks again if the path is stale, and
// waits for the holder of a lease, such as a Samba or NFS server, to give that up.
Descriptor open_shared_file(const std::string& path, int flags);

// "cannot <operation> <path>: <reason>", with the code that file_system.h gives
// to `error`. Never DataLoss or Unimplemented.
absl::Status os_error(int error, std::string_view operation, std::string_view path);

// Whether `error` is one of the ways in which a file system says that it lacks an operation.
bool means_unsupported(int error);

// os_error() for an operation that a file system may lack: Unimplemented if it does.
absl::Status optional_operation_error(int error, std::string_view operation, std::string_view path);

// os_error() for an operation that changes nothing. A stale handle is Aborted, since it means that
// another machine has deleted or replaced the file, and a fresh start may work.
absl::Status reading_error(int error, std::string_view operation, std::string_view path);

// "it belongs to user 1000 and has mode 0600", or "" unless the file is another user's.
std::string describe_other_owner(const std::string& path);

// The folder that has `path` in it.
inline std::string folder_of(const std::string& path) {
  return path.substr(0, path.rfind('/') + 1) + ".";
}

FileInfo to_file_info(const struct stat& status);

// Flushes a file or a directory all the way to the disk. Returns 0, or the errno.
int sync_descriptor(int fd);

absl::StatusOr<std::unique_ptr<ReadableFile>> open_posix_file(const std::string& path,
                                                              Notify notify);
absl::StatusOr<std::unique_ptr<WritableFile>> create_posix_file(const std::string& path);
absl::StatusOr<std::unique_ptr<FileLock>> lock_posix_file(const std::string& path);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_POSIX_DESCRIPTOR_H_
