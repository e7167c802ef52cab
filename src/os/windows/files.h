// What the parts of the Windows file system share.
//
// Windows lets whoever has a file open forbid others to write, rename or delete it. Files are
// opened here so as to forbid nothing, as in POSIX. Virus scanners, indexers and backup programs
// are less generous, but only for a moment, so a call that they obstruct is repeated for a while.

#ifndef TFCKPT_OS_WINDOWS_FILES_H_
#define TFCKPT_OS_WINDOWS_FILES_H_

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "os/windows/win32.h"
#include "tfckpt/file_system.h"

namespace tfckpt::os {

// ---- Paths

// What a name that Windows cannot hold leads to: nothing, or a refusal.
enum class NameUse { kFind, kMake };

// `path` in the form that has no limit of 260 characters: absolute, wide, and after "\\?\".
absl::StatusOr<std::wstring> system_path(std::string_view path, NameUse use);

// The way back: "C:/runs/a" or "//server/share/a".
std::string plain_path(std::wstring_view system);

// The folder of a system_path(), with its last backslash.
inline std::wstring folder_of(const std::wstring& system) {
  return system.substr(0, system.rfind(L'\\') + 1);
}

// ---- Handles

// The longest waits for another program. The short one is for what a save can do without: a
// removal, which is left to the next, or the sharing of a file, which is then written again.
inline constexpr std::chrono::milliseconds kPatience{10'000};
inline constexpr std::chrono::milliseconds kShortPatience{2'000};

// Repeats `attempt`, at growing intervals, until it returns true or the time is up.
void keep_trying(std::chrono::milliseconds patience, absl::FunctionRef<bool()> attempt);

inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

// The arguments of CreateFileW().
struct Opening {
  DWORD access = FILE_READ_ATTRIBUTES;
  DWORD flags = FILE_FLAG_BACKUP_SEMANTICS;  // Without it, no directory can be opened.
  DWORD creation = OPEN_EXISTING;
  DWORD sharing = kShareAll;
  std::chrono::milliseconds patience = kPatience;
};

// Child processes do not inherit the handle. After a failure GetLastError() has the reason, which
// is ERROR_DELETE_PENDING for a file that was deleted and keeps its name until it is closed.
Handle open_handle(const std::wstring& system, const Opening& how);

// Returns 0, or the error. For an empty handle, that is why it has just failed to open.
DWORD read_file_info(const Handle& file, FileInfo& info);

// Whether the name is that of a symbolic link or a junction.
bool is_link(const std::wstring& system);

// Flushes a file by a handle that cannot write.
absl::Status sync_for_reader(const Handle& file, const std::string& path);

// ---- Operations of FileSystem

absl::StatusOr<std::unique_ptr<ReadableFile>> open_windows_file(const std::string& path);
absl::StatusOr<std::unique_ptr<WritableFile>> create_windows_file(const std::string& path);
absl::StatusOr<std::unique_ptr<FileLock>> lock_windows_file(const std::string& path);
absl::Status rename_windows_file(const std::string& from, const std::string& to);
absl::Status remove_windows_file(const std::string& path);

// Whether this entry of a folder is a file that remove_windows_file() could only set aside. It is
// deleted now, if that has become possible.
bool sweep_if_removed(const std::wstring& folder, std::wstring_view name);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_WINDOWS_FILES_H_
