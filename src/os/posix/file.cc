// Open files of the POSIX file system.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <limits>

#include "absl/strings/str_cat.h"
#include "os/memory.h"
#include "os/mutex.h"
#include "os/posix/descriptor.h"
#include "os/posix/mount.h"
#include "os/posix/system.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

// Once a file is known to be regular, it may wait for its disk like any other.
bool make_blocking(const Descriptor& fd) {
  const int flags = fcntl(fd.get(), F_GETFL);
  return flags >= 0 && fcntl(fd.get(), F_SETFL, flags & ~O_NONBLOCK) == 0;
}

// A reader holds every shard of its checkpoint open, and a large job writes more of
// them than the customary soft limit of 1024. So when descriptors are about to run
// out, that limit is raised toward the hard one, which any process may do.
void keep_descriptors_available(const Descriptor& newest, Notify notify) {
  constexpr rlim_t kSpare = 64;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= limit.rlim_max ||
      static_cast<rlim_t>(newest.get()) + kSpare < limit.rlim_cur) {
    return;
  }
  limit.rlim_cur = std::min(limit.rlim_max, 2 * limit.rlim_cur + kSpare);
  if (setrlimit(RLIMIT_NOFILE, &limit) == 0) {
    notify(absl::StrCat("raised the limit on open files to ", limit.rlim_cur));
  }
}

// A name that leads to an open file even if that was renamed, and on Linux if it was deleted.
std::string present_name([[maybe_unused]] const Descriptor& file) {
#if defined(TFCKPT_LINUX)
  return absl::StrCat("/proc/self/fd/", file.get());
#elif defined(TFCKPT_MACOS)
  // Opening /dev/fd there gives a duplicate, which would share F_NOCACHE with the original.
  char name[PATH_MAX];
  return fcntl(file.get(), F_GETPATH, name) == 0 ? name : "";
#else
  return "";
#endif
}

Descriptor open_uncached([[maybe_unused]] const std::string& path, [[maybe_unused]] int access) {
#if defined(TFCKPT_LINUX)
  return Descriptor::open(path, access | O_DIRECT);
#elif defined(TFCKPT_MACOS)
  Descriptor fd = Descriptor::open(path, access);
  return fd && fcntl(fd.get(), F_NOCACHE, 1) == 0 ? std::move(fd) : Descriptor();
#else
  return Descriptor();
#endif
}

// Grows a file to `size` bytes, on blocks of its own. Returns 0, or the errno.
int claim_space([[maybe_unused]] int fd, [[maybe_unused]] off_t size) {
#if defined(TFCKPT_LINUX)
  return fallocate(fd, 0, 0, size) == 0 ? 0 : errno;
#elif defined(TFCKPT_MACOS)
  struct stat status {};
  if (fstat(fd, &status) != 0) return errno;
  if (size <= status.st_size) return 0;
  // This counts from the file's last block, and leaves its size alone.
  fstore_t more{F_ALLOCATEALL, F_PEOFPOSMODE, 0, size - status.st_size, 0};
  return fcntl(fd, F_PREALLOCATE, &more) == 0 && ftruncate(fd, size) == 0 ? 0 : errno;
#else
  return ENOTSUP;
#endif
}

// A second descriptor for an open file, which bypasses the page cache. It is opened
// on first use, and only a few in the process are kept, so that a checkpoint of many
// shards costs one descriptor for each.
class DirectDescriptor {
 public:
  ~DirectDescriptor() { drop(); }

  // Null if there is no direct I/O.
  std::shared_ptr<const Descriptor> get(const Descriptor& file, const std::string& path,
                                        int access) {
    constexpr int kMostKept = 16;
    const MutexLock lock(mutex_);
    if (kept_) return kept_;
    Descriptor fd = reopen(file, path, access);
    if (!fd) return nullptr;
    auto shared = std::make_shared<const Descriptor>(std::move(fd));
    if (kept_count < kMostKept) {
      ++kept_count;
      kept_ = shared;
    }
    return shared;
  }

  void drop() {
    const MutexLock lock(mutex_);
    if (std::exchange(kept_, nullptr)) --kept_count;
  }

 private:
  static Descriptor reopen(const Descriptor& file, const std::string& path, int access) {
    struct stat original {};
    if (fstat(file.get(), &original) != 0) return Descriptor();
    for (const std::string& name : {present_name(file), path}) {
      Descriptor fd = open_uncached(name, access);
      struct stat found {};
      if (fd && fstat(fd.get(), &found) == 0 && found.st_dev == original.st_dev &&
          found.st_ino == original.st_ino && make_blocking(fd)) {
        return fd;
      }
    }
    return Descriptor();
  }

  static inline std::atomic<int> kept_count{0};
  Mutex mutex_;
  std::shared_ptr<const Descriptor> kept_ ABSL_GUARDED_BY(mutex_);
};

// Device memory and the like cannot be pinned for a direct transfer, and give EFAULT.
absl::Status direct_error(int error, std::string_view operation, std::string_view path) {
  return optional_operation_error(error == EFAULT ? ENOTSUP : error, operation, path);
}

class PosixReadableFile final : public ReadableFile {
 public:
  PosixReadableFile(Descriptor fd, std::string path, const FileInfo& info)
      : fd_(std::move(fd)), path_(std::move(path)), info_(info) {}

  FileInfo info() const override { return info_; }

  absl::StatusOr<size_t> read(uint64_t offset, absl::Span<uint8_t> out) const override {
    const ssize_t count = read_from(fd_, offset, out);
    if (count < 0) return read_error(errno);
    return static_cast<size_t>(count);
  }

  absl::StatusOr<size_t> read_direct(uint64_t offset, absl::Span<uint8_t> out) const override {
    const std::shared_ptr<const Descriptor> fd = direct_.get(fd_, path_, O_RDONLY);
    if (!fd) return direct_error(ENOTSUP, "read directly from", path_);
    const ssize_t count = read_from(*fd, offset, out);
    if (count >= 0) return static_cast<size_t>(count);
    const int error = errno;
    const absl::Status status = direct_error(error, "read", path_);
    return absl::IsUnimplemented(status) ? status : read_error(error);
  }

  // Asks about a few pages spread over the range, which starts no read-ahead.
  bool is_cached(uint64_t offset, uint64_t size) const override {
    constexpr uint64_t kSamples = 4;
    const uint64_t page = page_size();
    const uint64_t start = offset / page * page;
    const uint64_t length = offset + size - start;
    void* const range =
        mmap(nullptr, length, PROT_NONE, MAP_SHARED, fd_.get(), static_cast<off_t>(start));
    if (range == MAP_FAILED) return false;  // NOLINT(performance-no-int-to-ptr)
    uint64_t cached = 0;
    for (uint64_t i = 0; i < kSamples; ++i) {
      const uint64_t at = length / (2 * kSamples) * (2 * i + 1) / page * page;
#ifdef __linux__
      unsigned char resident = 1;
#else
      char resident = 1;
#endif
      mincore(static_cast<uint8_t*>(range) + at, 1, &resident);
      if ((resident & 1) != 0) ++cached;
    }
    munmap(range, length);
    return 2 * cached > kSamples;
  }

  absl::Status sync() const override {
    const int error = sync_descriptor(fd_.get());
    // Some systems sync only what is open for writing.
    return error == 0 ? absl::OkStatus()
                      : optional_operation_error(error == EBADF ? ENOTSUP : error, "sync", path_);
  }

  absl::StatusOr<std::shared_ptr<const uint8_t>> map() const override {
    const size_t size = std::max<size_t>(info_.size, 1);
    void* const start = mmap(nullptr, size, PROT_READ, MAP_SHARED, fd_.get(), 0);
    if (start == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
      return optional_operation_error(errno, "map", path_);
    }
    return std::shared_ptr<const uint8_t>(static_cast<const uint8_t*>(start),
                                          [start, size](const uint8_t*) { munmap(start, size); });
  }

 private:
  // Mounts of object stores read by name, so there an open file does not outlive its name.
  absl::Status read_error(int error) const {
    struct stat status {};
    const bool lost =
        (error == EIO || error == ENOENT) && is_on_fuse(fd_.get()) &&
        (stat(path_.c_str(), &status) != 0 || to_file_info(status).modified != info_.modified);
    if (!lost) return reading_error(error, "read", path_);
    return with_hint(absl::AbortedError(os_error(error, "read", path_).message()),
                     "it was deleted or replaced while it was open; try again");
  }

  static ssize_t read_from(const Descriptor& fd, uint64_t offset, absl::Span<uint8_t> out) {
    return with_fresh_lookup([&] {
      return pread(fd.get(), out.data(), std::min(out.size(), kLongestTransfer),
                   static_cast<off_t>(offset));
    });
  }

  Descriptor fd_;
  std::string path_;
  FileInfo info_;
  mutable DirectDescriptor direct_;
};

// The kernel answers a file that would pass this size with SIGXFSZ, which kills.
uint64_t file_size_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    return limit.rlim_cur;
  }
  return std::numeric_limits<off_t>::max();
}

class PosixWritableFile final : public WritableFile {
 public:
  PosixWritableFile(Descriptor fd, std::string path)
      : fd_(std::move(fd)), path_(std::move(path)), on_fuse_(is_on_fuse(fd_.get())) {}

  // Many FUSE mounts send a file on as it is written, and none can be asked whether it does.
  bool needs_writes_in_order() const override { return on_fuse_; }

  absl::StatusOr<size_t> write(uint64_t offset, absl::Span<const uint8_t> data) override {
    const ssize_t count = write_to(fd_, offset, data);
    if (count >= 0) return static_cast<size_t>(count);
    const int error = errno;
    return with_hint(os_error(error, "write", path_),
                     error == EBADF && on_fuse_
                         ? "this mount ends a file when a child process closes its copy; for "
                           "rclone, mount with --vfs-cache-mode writes"
                         : "");
  }

  absl::StatusOr<size_t> write_direct(uint64_t offset, absl::Span<const uint8_t> data) override {
    const std::shared_ptr<const Descriptor> fd = direct_.get(fd_, path_, O_WRONLY);
    if (!fd) return direct_error(ENOTSUP, "write directly to", path_);
#ifdef TFCKPT_MACOS
    // A write that starts inside a page, of 16 KiB on Arm64, all goes through the cache. So this
    // one stops where the next can bypass it.
    if (const size_t inside = offset % page_size()) data = data.subspan(0, page_size() - inside);
#endif
    const ssize_t count = write_to(*fd, offset, data);
    if (count < 0) return direct_error(errno, "write", path_);
    return static_cast<size_t>(count);
  }

  absl::Status reserve(uint64_t size) override {
    const std::string operation = absl::StrCat("reserve ", size, " bytes for");
    if (size > file_size_limit()) return os_error(EFBIG, operation, path_);
    // An interrupted call starts again from nothing, so under a profiler's timer it may never end.
    constexpr int kAttempts = 3;
    for (int attempt = 0; attempt < kAttempts && !on_fuse_; ++attempt) {
      const int error = size == 0 ? 0 : claim_space(fd_.get(), static_cast<off_t>(size));
      if (error == 0) return absl::OkStatus();
      if (error != EINTR) return optional_operation_error(error, operation, path_);
    }
    return optional_operation_error(ENOTSUP, operation, path_);
  }

#ifdef TFCKPT_LINUX
  // With no flag to wait, this leaves any write error for sync() to report.
  void start_writeback(uint64_t offset, uint64_t size) override {
    sync_file_range(fd_.get(), static_cast<off_t>(offset), static_cast<off_t>(size),
                    SYNC_FILE_RANGE_WRITE);
  }
#endif

  absl::Status sync() override {
    const int error = sync_descriptor(fd_.get());
    return error == 0 ? absl::OkStatus() : os_error(error, "sync", path_);
  }

  absl::Status close() override {
    direct_.drop();
    const int error = fd_.close();
    return error == 0 ? absl::OkStatus() : os_error(error, "close", path_);
  }

 private:
  // A write that starts below the limit is cut short there, with no signal.
  static ssize_t write_to(const Descriptor& fd, uint64_t offset, absl::Span<const uint8_t> data) {
    if (offset >= file_size_limit() && !data.empty()) {
      errno = EFBIG;
      return -1;
    }
    return uninterrupted([&] {
      return pwrite(fd.get(), data.data(), std::min(data.size(), kLongestTransfer),
                    static_cast<off_t>(offset));
    });
  }

  Descriptor fd_;
  std::string path_;
  bool on_fuse_;
  DirectDescriptor direct_;
};

absl::Status open_error(int error, const std::string& path) {
  const std::string owner = error == EACCES ? describe_other_owner(path) : "";
  return with_hint(reading_error(error, "open", path),
                   owner.empty() ? ""
                                 : owner +
                                       "; they can share the folder, hidden files too, with "
                                       "`chmod -R a+rX`, and later files by their umask");
}

}  // namespace

absl::StatusOr<std::unique_ptr<ReadableFile>> open_posix_file(const std::string& path,
                                                              Notify notify) {
  TFCKPT_RETURN_IF_ERROR(check_path(path));
  Descriptor fd = open_shared_file(path, O_RDONLY);
  struct stat status {};
  if (!fd || fstat(fd.get(), &status) != 0) return open_error(errno, path);
  if (!S_ISREG(status.st_mode)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot open ", path, ": it is ",
        S_ISDIR(status.st_mode) ? "a directory" : "a pipe or a device", ", not a regular file"));
  }
  if (!make_blocking(fd)) return os_error(errno, "open", path);
  keep_descriptors_available(fd, notify);
  return std::make_unique<PosixReadableFile>(std::move(fd), path, to_file_info(status));
}

absl::StatusOr<std::unique_ptr<WritableFile>> create_posix_file(const std::string& path) {
  TFCKPT_RETURN_IF_ERROR(check_path(path));
  Descriptor fd = Descriptor::open(path, O_WRONLY | O_CREAT | O_EXCL);
  if (!fd) return os_error(errno, "create", path);
  make_blocking(fd);
  return std::make_unique<PosixWritableFile>(std::move(fd), path);
}

}  // namespace tfckpt::os
