// On Windows the access control list says it all. A new file inherits that of its folder.

#include "os/file_access.h"

#include "os/windows/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

// Empty if the file system has none.
std::string read_access_list(const std::wstring& system) {
  DWORD size = 0;
  GetFileSecurityW(system.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::string list(size, '\0');
  const bool found =
      GetFileSecurityW(system.c_str(), DACL_SECURITY_INFORMATION, list.data(), size, &size) != 0;
  return found ? list : "";
}

}  // namespace

std::optional<FileAccess> file_access(const std::string& path) {
  const absl::StatusOr<std::wstring> system = system_path(path, NameUse::kFind);
  FileInfo info;
  if (!system.ok() || read_file_info(open_handle(*system, {}), info) != 0) return std::nullopt;
  return FileAccess{0777, 0, 0, read_access_list(*system), !info.is_directory, info.links > 1};
}

bool is_symbolic_link(const std::string& path) {
  const absl::StatusOr<std::wstring> system = system_path(path, NameUse::kFind);
  return system.ok() && is_link(*system);
}

absl::Status set_file_access(const std::string& path, const FileAccess& access) {
  TFCKPT_ASSIGN_OR_RETURN(const std::wstring system, system_path(path, NameUse::kFind));
  std::string list = access.access_list;
  if (list.empty() || list == read_access_list(system) ||
      SetFileSecurityW(system.c_str(), DACL_SECURITY_INFORMATION, list.data())) {
    return absl::OkStatus();
  }
  return os_error(GetLastError(), "set the access control list of", path);
}

NewFileLimit::NewFileLimit(uint32_t /*allowed*/) : previous_(0) {}

NewFileLimit::~NewFileLimit() { static_cast<void>(previous_); }

}  // namespace tfckpt::os
