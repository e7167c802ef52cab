// Renames and removals of the Windows file system.
//
// Windows does either in two steps: it opens the name, and then acts on the handle. A removal that
// had opened a name just before its rename would delete the file under its new name, and a commit
// relies on only one of the two succeeding (store/ledger_file.h). So both open the name in a way
// that keeps out the other, though not a reader.
//
// NTFS can, as POSIX does, take the name of a file that is still open. Other file systems, such as
// exFAT and most shares, keep the name of a deleted file until it is closed, and refuse to replace
// an open one. There a removal first renames the file aside, and a replacement waits for readers.

#include <atomic>
#include <cstddef>
#include <cstring>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "os/file_rules.h"
#include "os/mutex.h"
#include "os/per_process.h"
#include "os/windows/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

// From Windows 10's <winbase.h> and <ntifs.h>, which MinGW has only in part.
constexpr auto kDispositionInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(21);
constexpr auto kRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
constexpr DWORD kDeleteOrReplace = 0x1;
constexpr DWORD kPosixSemantics = 0x2;
constexpr DWORD kDeleteReadOnly = 0x10;
constexpr DWORD kReplaceReadOnly = 0x40;

// How the name of a file starts that is removed, but for its readers. Listings leave it out.
constexpr std::wstring_view kRemovedStart = L".tfckpt-removed-";

// Opens the name itself, not what a link leads to.
Handle claim_name(const std::wstring& system, DWORD flags, std::chrono::milliseconds patience) {
  return open_handle(system, {DELETE | FILE_READ_ATTRIBUTES,
                              FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT | flags,
                              OPEN_EXISTING, FILE_SHARE_READ | FILE_SHARE_WRITE, patience});
}

// Returns 0, or the error. The older request has a boolean where the newer has its lowest flags.
DWORD request_rename(const Handle& entry, const std::wstring& to, FILE_INFO_BY_HANDLE_CLASS kind,
                     DWORD flags) {
  const size_t name_bytes = to.size() * sizeof(wchar_t);
  std::vector<char> request(sizeof(FILE_RENAME_INFO) + name_bytes);
  FILE_RENAME_INFO head{};
  head.FileNameLength = static_cast<DWORD>(name_bytes);
  std::memcpy(request.data(), &head, sizeof head);
  std::memcpy(request.data(), &flags, sizeof flags);
  std::memcpy(request.data() + offsetof(FILE_RENAME_INFO, FileName), to.data(), name_bytes);
  return error_of(SetFileInformationByHandle(entry.get(), kind, request.data(),
                                             static_cast<DWORD>(request.size())));
}

// Returns whether it was read-only, and no longer is.
bool make_writable(const std::wstring& system) {
  const DWORD attributes = GetFileAttributesW(system.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY) != 0 &&
         SetFileAttributesW(system.c_str(), attributes & ~DWORD{FILE_ATTRIBUTE_READONLY});
}

DWORD replace_name(const Handle& entry, const std::wstring& to) {
  DWORD error = request_rename(entry, to, kRenameInfoEx,
                               kDeleteOrReplace | kPosixSemantics | kReplaceReadOnly);
  if (!is_unsupported(error) && error != ERROR_ACCESS_DENIED) return error;
  do {
    error = request_rename(entry, to, FileRenameInfo, kDeleteOrReplace);
  } while (error == ERROR_ACCESS_DENIED && make_writable(to));
  return error;
}

// The file goes when its last handle is closed. `system` is its present name.
DWORD delete_on_close(const Handle& entry, const std::wstring& system) {
  FILE_DISPOSITION_INFO request{TRUE};
  DWORD error = 0;
  do {
    error = error_of(
        SetFileInformationByHandle(entry.get(), FileDispositionInfo, &request, sizeof request));
  } while (error == ERROR_ACCESS_DENIED && make_writable(system));
  return error;
}

// Frees the name at once. If the file cannot be deleted yet, as while it is mapped, or the process
// is killed in between, a later listing of the folder deletes it.
DWORD set_aside(const Handle& entry, const std::wstring& system) {
  static std::atomic<uint64_t> next{GetTickCount64()};
  std::wstring aside;
  DWORD error = 0;
  do {
    aside = folder_of(system).append(kRemovedStart) + std::to_wstring(GetCurrentProcessId()) +
            L'-' + std::to_wstring(next++);
    error = request_rename(entry, aside, FileRenameInfo, 0);
  } while (error == ERROR_ALREADY_EXISTS || error == ERROR_FILE_EXISTS);
  // A full disk may have no room for the new name.
  if (error != 0) return delete_on_close(entry, system);
  delete_on_close(entry, aside);
  return 0;
}

// claim_name() for a removal. Every save tries again what could not be pruned, and must not wait
// each time for a program that keeps the file open for good.
Handle claim_to_remove(const std::wstring& system) {
  struct Held {
    Mutex mutex;
    std::set<std::wstring> names ABSL_GUARDED_BY(mutex);
  };
  Held& held = per_process<Held>();
  const bool has_waited = [&] {
    const MutexLock lock(held.mutex);
    return held.names.erase(system) != 0;
  }();
  Handle entry = claim_name(system, 0, has_waited ? std::chrono::milliseconds() : kShortPatience);
  const DWORD error = GetLastError();
  if (!entry && error == ERROR_SHARING_VIOLATION) {
    const MutexLock lock(held.mutex);
    held.names.insert(system);
  }
  SetLastError(error);
  return entry;
}

bool is_directory(const std::wstring& system) {
  const DWORD attributes = GetFileAttributesW(system.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

}  // namespace

absl::Status rename_windows_file(const std::string& from, const std::string& to) {
  TFCKPT_ASSIGN_OR_RETURN(const std::wstring source, system_path(from, NameUse::kFind));
  TFCKPT_ASSIGN_OR_RETURN(const std::wstring target, system_path(to, NameUse::kMake));
  DWORD error = 0;
  bool is_in_use = false;
  bool is_over_directory = false;
  // The claim is given up between attempts, so that nobody waits for this wait.
  keep_trying(kPatience, [&] {
    const Handle entry = claim_name(source, FILE_FLAG_WRITE_THROUGH, kPatience);
    error = entry ? replace_name(entry, target) : GetLastError();
    // An open target, or an open file within a directory, gives the same error as a lack of rights.
    const bool is_refused = error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION;
    is_over_directory = entry && is_refused && is_directory(target);
    is_in_use = entry && is_refused && !is_over_directory;
    return !is_in_use;
  });
  if (error == 0) return absl::OkStatus();
  const std::string both = absl::StrCat(from, " to ", to);
  if (is_over_directory) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot rename ", both, ": a directory has that name"));
  }
  return with_hint(os_error(error, "rename", both),
                   is_in_use && error == ERROR_ACCESS_DENIED
                       ? "a program may have the old file open, or one in the folder that is moved"
                       : "");
}

absl::Status remove_windows_file(const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const std::wstring system, system_path(path, NameUse::kFind));
  const Handle entry = claim_to_remove(system);
  if (!entry) return os_error(GetLastError(), "remove", path);
  DWORD flags = kDeleteOrReplace | kPosixSemantics | kDeleteReadOnly;
  DWORD error =
      error_of(SetFileInformationByHandle(entry.get(), kDispositionInfoEx, &flags, sizeof flags));
  if (is_unsupported(error) || error == ERROR_ACCESS_DENIED) {
    error = is_directory(system) ? delete_on_close(entry, system) : set_aside(entry, system);
  }
  return error == 0 ? absl::OkStatus() : os_error(error, "remove", path);
}

bool sweep_if_removed(const std::wstring& folder, std::wstring_view name) {
  if (name.substr(0, kRemovedStart.size()) != kRemovedStart) return false;
  const std::wstring system = folder + std::wstring(name);
  if (const Handle entry = claim_name(system, 0, {})) delete_on_close(entry, system);
  return true;
}

}  // namespace tfckpt::os
