// Locks of the Windows file system.
//
// LockFileEx() ties a lock to a handle, so two holders in one process exclude each other. It also
// forbids reading what is locked, but a lock file is empty, so backups can copy it.

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "os/file_rules.h"
#include "os/file_system.h"
#include "os/windows/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

// Does not wait. Returns 0, or the error.
DWORD lock_range(const Handle& file, DWORD start, DWORD end, DWORD flags) {
  OVERLAPPED at{};
  at.Offset = start;
  return error_of(
      LockFileEx(file.get(), flags | LOCKFILE_FAIL_IMMEDIATELY, 0, end - start, 0, &at));
}

void unlock_range(const Handle& file, DWORD start, DWORD end) {
  UnlockFile(file.get(), start, 0, end - start, 0);
}

// Windows has no way to ask but to try.
bool others_hold_any(const Handle& file, DWORD start, DWORD end) {
  if (start == end) return false;
  const DWORD error = lock_range(file, start, end, 0);
  if (error == 0) unlock_range(file, start, end);
  return error == ERROR_LOCK_VIOLATION;
}

class WindowsFileLock final : public FileLock {
 public:
  // Closing releases it too, but maybe not at once.
  ~WindowsFileLock() override {
    if (file_) unlock_range(file_, byte_, byte_ + 1);
  }

  absl::Status acquire(const std::string& path) {
    TFCKPT_ASSIGN_OR_RETURN(const std::wstring system, system_path(path, NameUse::kMake));
    const std::wstring folder = folder_of(system);
    FileInfo folder_info;
    FileInfo info;
    DWORD error = read_file_info(open_handle(folder, {}), folder_info);
    if (error == 0) {
      file_ = open_handle(system, {GENERIC_READ | GENERIC_WRITE, 0, OPEN_ALWAYS});
      // A copy of a run may have made the file read-only, which is no bar to a lock.
      if (!file_ && GetLastError() == ERROR_ACCESS_DENIED) {
        file_ = open_handle(system, {GENERIC_READ, 0, OPEN_ALWAYS});
      }
      error = read_file_info(file_, info);
    }
    if (error != 0) return os_error(error, "open the lock file", path);

    const std::string name = absl::AsciiStrToLower(to_utf8(system.substr(folder.size())));
    byte_ = static_cast<DWORD>(lock_byte(folder_info.inode, name));
    error = lock_range(file_, byte_, byte_ + 1, LOCKFILE_EXCLUSIVE_LOCK);
    // If the file has just one name, whoever holds another byte has only spelled it differently, or
    // is on a machine that numbers the folder differently.
    if (error == ERROR_LOCK_VIOLATION ||
        (error == 0 && info.links <= 1 &&
         (others_hold_any(file_, 0, byte_) || others_hold_any(file_, byte_ + 1, kLockBytes)))) {
      return absl::AbortedError(absl::StrCat("cannot lock ", path, ": it is locked already"));
    }
    return error == 0 ? absl::OkStatus() : optional_operation_error(error, "lock", path);
  }

 private:
  Handle file_;
  DWORD byte_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileLock>> lock_windows_file(const std::string& path) {
  auto lock = std::make_unique<WindowsFileLock>();
  TFCKPT_RETURN_IF_ERROR(lock->acquire(path));
  return lock;
}

// That release did not run on Windows.
bool is_locked_by_first_release(const std::string& /*path*/) { return false; }

}  // namespace tfckpt::os
