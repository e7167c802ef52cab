// Open files of the Windows file system.
//
// Their handles are overlapped, although each call waits for its result. Windows would otherwise
// let only one thread at a time transfer through a handle.

#include <algorithm>
#include <limits>
#include <optional>

#include "absl/strings/str_cat.h"
#include "os/file_rules.h"
#include "os/mutex.h"
#include "os/windows/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

// Larger offsets have special meanings, such as the end of the file.
constexpr uint64_t kLargestOffset = std::numeric_limits<int64_t>::max();

struct Transferred {
  DWORD bytes = 0;
  DWORD error = 0;
};

// `call` is ReadFile or WriteFile.
template <typename Call, typename Byte>
Transferred transfer(Call call, const Handle& file, uint64_t offset, absl::Span<Byte> bytes) {
  if (offset > kLargestOffset) return {0, ERROR_INVALID_PARAMETER};
  const Handle finished(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  if (!finished) return {0, GetLastError()};
  OVERLAPPED request{};
  request.Offset = static_cast<DWORD>(offset);
  request.OffsetHigh = static_cast<DWORD>(offset >> 32);
  request.hEvent = finished.get();
  const auto size = static_cast<DWORD>(std::min(bytes.size(), kLongestTransfer));
  Transferred done;
  done.error = error_of(call(file.get(), bytes.data(), size, nullptr, &request));
  if (done.error == 0 || done.error == ERROR_IO_PENDING) {
    done.error = error_of(GetOverlappedResult(file.get(), &request, &done.bytes, TRUE));
  }
  if (done.error == ERROR_HANDLE_EOF) return {};
  return done;
}

absl::StatusOr<size_t> count_of(Transferred done, std::string_view operation,
                                std::string_view path) {
  if (done.error != 0) return os_error(done.error, operation, path);
  return size_t{done.bytes};
}

// A second handle for an open file, which bypasses the cache. It is opened on first use.
class DirectHandle {
 public:
  explicit DirectHandle(DWORD access) : access_(access) {}

  // Unimplemented if the disk's sectors are too large, or the memory cannot be pinned.
  template <typename Call, typename Byte>
  absl::StatusOr<size_t> use(Call call, const Handle& file, uint64_t offset, absl::Span<Byte> bytes,
                             std::string_view operation, std::string_view path) {
    const Handle& direct = get(file);
    Transferred done{0, ERROR_NOT_SUPPORTED};
    if (direct) done = transfer(call, direct, offset, bytes);
    if (done.error == ERROR_NOACCESS || done.error == ERROR_INVALID_USER_BUFFER ||
        done.error == ERROR_WORKING_SET_QUOTA || done.error == ERROR_NO_SYSTEM_RESOURCES) {
      done.error = ERROR_NOT_SUPPORTED;
    }
    if (done.error != 0) return optional_operation_error(done.error, operation, path);
    return size_t{done.bytes};
  }

  void drop() {
    const MutexLock lock(mutex_);
    handle_.reset();
  }

 private:
  const Handle& get(const Handle& file) {
    const MutexLock lock(mutex_);
    if (handle_) return *handle_;
    handle_.emplace(
        ReOpenFile(file.get(), access_, kShareAll, FILE_FLAG_NO_BUFFERING | FILE_FLAG_OVERLAPPED));
    // A network's client may reopen by the name, which another file may have taken.
    FileInfo original;
    FileInfo found;
    if (*handle_ && (read_file_info(file, original) != 0 || read_file_info(*handle_, found) != 0 ||
                     found.inode != original.inode)) {
      handle_->close();
    }
    return *handle_;
  }

  const DWORD access_;
  Mutex mutex_;
  std::optional<Handle> handle_ ABSL_GUARDED_BY(mutex_);
};

class WindowsReadableFile final : public ReadableFile {
 public:
  WindowsReadableFile(Handle file, std::string path, const FileInfo& info)
      : file_(std::move(file)), path_(std::move(path)), info_(info) {}

  FileInfo info() const override { return info_; }

  absl::StatusOr<size_t> read(uint64_t offset, absl::Span<uint8_t> out) const override {
    return count_of(transfer(ReadFile, file_, offset, out), "read", path_);
  }

  absl::StatusOr<size_t> read_direct(uint64_t offset, absl::Span<uint8_t> out) const override {
    return direct_.use(ReadFile, file_, offset, out, "read", path_);
  }

  absl::Status sync() const override { return sync_for_reader(file_, path_); }

  absl::StatusOr<std::shared_ptr<const uint8_t>> map() const override {
    // Windows maps no empty file.
    if (info_.size == 0) return std::make_shared<const uint8_t>();
    const Handle mapping(CreateFileMappingW(file_.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
    void* const start = mapping ? MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, 0) : nullptr;
    if (start == nullptr) return optional_operation_error(GetLastError(), "map", path_);
    return std::shared_ptr<const uint8_t>(static_cast<const uint8_t*>(start),
                                          [](const uint8_t* view) { UnmapViewOfFile(view); });
  }

 private:
  Handle file_;
  std::string path_;
  FileInfo info_;
  mutable DirectHandle direct_{GENERIC_READ};
};

class WindowsWritableFile final : public WritableFile {
 public:
  WindowsWritableFile(Handle file, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {}

  absl::StatusOr<size_t> write(uint64_t offset, absl::Span<const uint8_t> data) override {
    return count_of(transfer(WriteFile, file_, offset, data), "write", path_);
  }

  absl::StatusOr<size_t> write_direct(uint64_t offset, absl::Span<const uint8_t> data) override {
    return direct_.use(WriteFile, file_, offset, data, "write", path_);
  }

  absl::Status reserve(uint64_t size) override {
    LARGE_INTEGER now{};
    FILE_END_OF_FILE_INFO end{};
    end.EndOfFile.QuadPart = static_cast<int64_t>(std::min(size, kLargestOffset));
    if (GetFileSizeEx(file_.get(), &now) &&
        (now.QuadPart >= end.EndOfFile.QuadPart ||
         SetFileInformationByHandle(file_.get(), FileEndOfFileInfo, &end, sizeof end))) {
      return absl::OkStatus();
    }
    const DWORD error = GetLastError();
    return optional_operation_error(error, absl::StrCat("reserve ", size, " bytes for"), path_);
  }

  // It covers what went through the direct handle too.
  absl::Status sync() override {
    const DWORD error = error_of(FlushFileBuffers(file_.get()));
    return error == 0 ? absl::OkStatus() : os_error(error, "sync", path_);
  }

  absl::Status close() override {
    direct_.drop();
    const DWORD error = file_.close();
    return error == 0 ? absl::OkStatus() : os_error(error, "close", path_);
  }

 private:
  Handle file_;
  std::string path_;
  DirectHandle direct_{GENERIC_WRITE | FILE_READ_ATTRIBUTES};
};

}  // namespace

absl::StatusOr<std::unique_ptr<ReadableFile>> open_windows_file(const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const std::wstring system, system_path(path, NameUse::kFind));
  Handle file =
      open_handle(system, {GENERIC_READ, FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OVERLAPPED});
  FileInfo info;
  const bool is_device = file && GetFileType(file.get()) != FILE_TYPE_DISK;
  if (const DWORD error = is_device ? 0 : read_file_info(file, info); error != 0) {
    return os_error(error, "open", path);
  }
  if (is_device || info.is_directory) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot open ", path, ": it is ",
                     is_device ? "a pipe or a device" : "a directory", ", not a regular file"));
  }
  return std::make_unique<WindowsReadableFile>(std::move(file), path, info);
}

absl::StatusOr<std::unique_ptr<WritableFile>> create_windows_file(const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const std::wstring system, system_path(path, NameUse::kMake));
  // The second flag keeps it from following a symbolic link that has the name.
  Handle file =
      open_handle(system, {GENERIC_READ | GENERIC_WRITE,
                           FILE_FLAG_OVERLAPPED | FILE_FLAG_OPEN_REPARSE_POINT, CREATE_NEW});
  if (file) return std::make_unique<WindowsWritableFile>(std::move(file), path);
  const DWORD error = GetLastError();
  // That is also the answer if a directory has the name.
  const bool is_taken =
      error == ERROR_ACCESS_DENIED && GetFileAttributesW(system.c_str()) != INVALID_FILE_ATTRIBUTES;
  return os_error(is_taken ? ERROR_FILE_EXISTS : error, "create", path);
}

}  // namespace tfckpt::os
