// Directories and links of the Windows file system.

#include "os/file_system.h"

#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "os/paths.h"
#include "os/windows/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

class WindowsFileSystem final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<ReadableFile>> open(const std::string& path) override {
    return open_windows_file(path);
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> create(const std::string& path) override {
    return create_windows_file(path);
  }

  absl::StatusOr<std::unique_ptr<FileLock>> lock(const std::string& path) override {
    return lock_windows_file(path);
  }

  absl::Status rename(const std::string& from, const std::string& to) override {
    return rename_windows_file(from, to);
  }

  absl::Status remove(const std::string& path) override { return remove_windows_file(path); }

  // It asks the file, since a directory's entry may be out of date.
  absl::StatusOr<FileInfo> stat(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(const std::wstring system, system_path(path, NameUse::kFind));
    FileInfo info;
    DWORD error = read_file_info(open_handle(system, {}), info);
    const bool ends_in_slash = path.find_last_of(path_separators()) == path.size() - 1;
    if (error == 0 && ends_in_slash && !info.is_directory) error = ERROR_DIRECTORY;
    if (error != 0) return os_error(error, "look at", path);
    return info;
  }

  absl::StatusOr<std::vector<std::string>> list(const std::string& directory) override {
    TFCKPT_ASSIGN_OR_RETURN(std::wstring folder, system_path(directory, NameUse::kFind));
    if (folder.back() != L'\\') folder += L'\\';
    std::vector<std::string> names;
    WIN32_FIND_DATAW entry;
    const HANDLE search =
        FindFirstFileExW((folder + L'*').c_str(), FindExInfoBasic, &entry, FindExSearchNameMatch,
                         nullptr, FIND_FIRST_EX_LARGE_FETCH);
    if (search == INVALID_HANDLE_VALUE) {
      const DWORD error = GetLastError();
      // The error tells neither a file from a bad name, nor nothing from a root that has not even
      // ".".
      const absl::StatusOr<FileInfo> info = stat(directory);
      if (info.ok() && !info->is_directory) return os_error(ERROR_DIRECTORY, "list", directory);
      if (info.ok() && error == ERROR_FILE_NOT_FOUND) return names;
      return os_error(error, "list", directory);
    }
    const absl::Cleanup close = [search] { FindClose(search); };
    do {
      const std::wstring_view name = entry.cFileName;
      if (name != L"." && name != L".." && !sweep_if_removed(folder, name)) {
        names.push_back(to_utf8(name));
      }
    } while (FindNextFileW(search, &entry));
    const DWORD error = GetLastError();
    if (error != ERROR_NO_MORE_FILES) return os_error(error, "list", directory);
    return names;
  }

  absl::Status make_directory(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(const std::wstring system, system_path(path, NameUse::kMake));
    const DWORD error = error_of(CreateDirectoryW(system.c_str(), nullptr));
    return error == 0 ? absl::OkStatus() : os_error(error, "create the directory", path);
  }

  absl::Status sync_directory(const std::string& directory) override {
    TFCKPT_ASSIGN_OR_RETURN(const std::wstring system, system_path(directory, NameUse::kFind));
    // Either right allows a flush. In the root of a drive, most users have only the second.
    Opening how{FILE_ADD_FILE};
    how.patience = kShortPatience;
    Handle folder = open_handle(system, how);
    if (!folder && GetLastError() == ERROR_ACCESS_DENIED) {
      how.access = FILE_ADD_SUBDIRECTORY;
      folder = open_handle(system, how);
    }
    const DWORD error = folder ? error_of(FlushFileBuffers(folder.get())) : GetLastError();
    if (error == 0) return absl::OkStatus();
    // Microsoft does not promise that a directory can be opened for writing, or flushed. Any
    // program may forbid it too, by the way that it opens some folder above the run.
    absl::Status status = optional_operation_error(error, "sync the directory", directory);
    if (error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION) return status;
    return absl::UnimplementedError(status.message());
  }

  absl::Status link(const std::string& existing, const std::string& name) override {
    TFCKPT_ASSIGN_OR_RETURN(std::wstring source, system_path(existing, NameUse::kFind));
    TFCKPT_ASSIGN_OR_RETURN(const std::wstring target, system_path(name, NameUse::kMake));
    const std::string both = absl::StrCat(existing, " as ", name);
    const Handle file = open_handle(source, {});
    if (!file) return os_error(GetLastError(), "link", both);
    if (is_link(source)) {
      source = text_from([&](wchar_t* out, DWORD size) {
        return GetFinalPathNameByHandleW(file.get(), out, size, 0);
      });
    }
    // Whoever wrote or copied the file may never have synced it.
    TFCKPT_RETURN_IF_ERROR(sync_for_reader(file, existing));
    DWORD error = 0;
    keep_trying(kPatience, [&] {
      error = error_of(CreateHardLinkW(target.c_str(), source.c_str(), nullptr));
      return error != ERROR_SHARING_VIOLATION;
    });
    if (error == 0) return absl::OkStatus();
    absl::Status status = optional_operation_error(error, "link", both);
    if (error == ERROR_ACCESS_DENIED || error == ERROR_NOT_SAME_DEVICE ||
        error == ERROR_TOO_MANY_LINKS) {
      return absl::UnimplementedError(status.message());
    }
    return status;
  }

  // With slashes, which every system reads as such if the path gets into a state file.
  absl::StatusOr<std::string> absolute(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(const std::wstring system,
                            system_path(path.empty() ? "." : path, NameUse::kMake));
    return plain_path(system);
  }
};

}  // namespace

std::shared_ptr<FileSystem> make_file_system(Notify /*notify*/) {
  return std::make_shared<WindowsFileSystem>();
}

}  // namespace tfckpt::os
