// Storage, as the library sees it. Every file operation goes through a FileSystem, so you can put
// checkpoints elsewhere, or test against faults.
//
// Errors name the operation, the path and the system's reason. Their codes are:
//
//   NotFound       the path does not exist
//   AlreadyExists  it exists, and must not
//   DataLoss       the content is provably damaged
//   Unimplemented  this file system cannot do that; the library goes on without
//                  a method that has a default, and fails for any other
//   any other      the operation failed, and says nothing about the content
//
// Paths are literal, with slashes between their parts as in POSIX. Every method may be called from
// several threads at once.

#ifndef TFCKPT_FILE_SYSTEM_H_
#define TFCKPT_FILE_SYSTEM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/export.h"

namespace tfckpt {

// What stat() says of a file or directory.
struct FileInfo {
  uint64_t size = 0;
  bool is_directory = false;
  // Seconds since the Unix epoch.
  double modified = 0;
  // Together the same for every name of one file, and for no other that exists.
  // 0 if unknown: a folder or file that is replaced under a Saver may then go unnoticed.
  uint64_t device = 0;
  uint64_t inode = 0;
  // How many names the file has, in any directory. 0 if unknown.
  uint64_t links = 0;
};

// Direct transfers bypass the page cache. Their offset, length and address are
// multiples of this, though a read may reach past the end of the file.
inline constexpr size_t kDirectIoAlignment = 4096;

// For storage that is far away, where each request is slow and several at once are not.
struct PreferredRequests {
  // The best length of a read. 0 stands for a disk.
  size_t bytes = 0;
  // How many reads to keep in flight.
  int in_flight = 0;
};

// An open file. It keeps its content when its name is removed or replaced.
class TFCKPT_API ReadableFile {
 public:
  virtual ~ReadableFile() = default;

  // As of opening.
  virtual FileInfo info() const = 0;

  // Reads some bytes and returns how many; 0 only at the end of the file.
  virtual absl::StatusOr<size_t> read(uint64_t offset, absl::Span<uint8_t> out) const = 0;

  virtual absl::StatusOr<size_t> read_direct(uint64_t /*offset*/,
                                             absl::Span<uint8_t> /*out*/) const {
    return absl::UnimplementedError("no direct I/O");
  }

  // A guess at whether read() would find the range in memory, where short reads are cheap.
  virtual bool is_cached(uint64_t /*offset*/, uint64_t /*size*/) const { return false; }

  // Makes the content survive a power cut, whoever wrote it.
  virtual absl::Status sync() const { return absl::UnimplementedError("no sync"); }

  // Maps the whole file, read-only, until the last copy of the pointer is gone.
  virtual absl::StatusOr<std::shared_ptr<const uint8_t>> map() const {
    return absl::UnimplementedError("no memory mapping");
  }

  virtual PreferredRequests preferred_requests() const { return {}; }
};

// A new file. Destroying it closes it without syncing.
class TFCKPT_API WritableFile {
 public:
  virtual ~WritableFile() = default;

  // Writes at least one byte of a non-empty `data`, and returns how many. Writes come in any
  // order, also far past the present end.
  virtual absl::StatusOr<size_t> write(uint64_t offset, absl::Span<const uint8_t> data) = 0;

  virtual absl::StatusOr<size_t> write_direct(uint64_t /*offset*/,
                                              absl::Span<const uint8_t> /*data*/) {
    return absl::UnimplementedError("no direct I/O");
  }

  // Grows the file to `size` zero bytes and claims the space for them.
  virtual absl::Status reserve(uint64_t /*size*/) {
    return absl::UnimplementedError("no reservation");
  }

  // A hint to start sending the range to the disk. It promises nothing.
  virtual void start_writeback(uint64_t /*offset*/, uint64_t /*size*/) {}

  // Makes the content, but not the name, survive a power cut.
  virtual absl::Status sync() = 0;

  virtual absl::Status close() = 0;

  // If true, the library writes the file from front to back, one write at a time, each starting
  // where the last one ended.
  virtual bool needs_writes_in_order() const { return false; }
};

// Held until it is destroyed or the process ends. A forked child does not hold it.
class TFCKPT_API FileLock {
 public:
  virtual ~FileLock() = default;
};

// Implement this to keep checkpoints elsewhere, and give it as the `file_system` of any options.
// Only NotFound and DataLoss count as proof of damage, so never give them for a failure that may
// pass. Without sync_directory() a power cut may undo a commit, without lock() nothing keeps a
// second Saver out, and without link() every save is a full one.
class TFCKPT_API FileSystem {
 public:
  virtual ~FileSystem() = default;

  // FailedPrecondition if `path` is not a regular file.
  virtual absl::StatusOr<std::unique_ptr<ReadableFile>> open(const std::string& path) = 0;

  // Creates an empty file; AlreadyExists if the name is taken.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> create(const std::string& path) = 0;

  // Follows symbolic links.
  virtual absl::StatusOr<FileInfo> stat(const std::string& path) = 0;

  // The names in a directory, in any order, without "." and "..".
  virtual absl::StatusOr<std::vector<std::string>> list(const std::string& directory) = 0;

  // Makes one directory; AlreadyExists if the name is taken.
  virtual absl::Status make_directory(const std::string& path) = 0;

  // Atomic, and replaces a file called `to`. Exports also move directories with it.
  virtual absl::Status rename(const std::string& from, const std::string& to) = 0;

  // Removes a file's name, or an empty directory. AlreadyExists or FailedPrecondition for a
  // directory that is not empty.
  virtual absl::Status remove(const std::string& path) = 0;

  // Makes the creations, renames and removals in a directory survive a power cut.
  virtual absl::Status sync_directory(const std::string& /*directory*/) {
    return absl::UnimplementedError("no directory sync");
  }

  // Gives a file a second name.
  virtual absl::Status link(const std::string& /*existing*/, const std::string& /*name*/) {
    return absl::UnimplementedError("no hard links");
  }

  // Creates the file if need be and locks it without waiting. Aborted if it is
  // held already, by this process or another.
  virtual absl::StatusOr<std::unique_ptr<FileLock>> lock(const std::string& /*path*/) {
    return absl::UnimplementedError("no locks");
  }

  // A spelling of `path` that does not depend on the working directory.
  virtual absl::StatusOr<std::string> absolute(const std::string& path) { return path; }
};

// The operating system's files. Used wherever a file system is left null and the path is no URL.
TFCKPT_API std::shared_ptr<FileSystem> posix_file_system();

}  // namespace tfckpt

#endif  // TFCKPT_FILE_SYSTEM_H_
