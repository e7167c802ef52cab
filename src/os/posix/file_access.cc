#include "os/file_access.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "os/posix/descriptor.h"
#include "os/posix/system.h"

#if defined(TFCKPT_LINUX)
#include <sys/xattr.h>
#elif defined(TFCKPT_MACOS)
#include <sys/acl.h>

#include <memory>
#include <type_traits>
#endif

namespace tfckpt::os {
namespace {

// read_access_list() gives "" for none. To write that takes away the list that the file inherited
// from its directory.
#if defined(TFCKPT_LINUX)
constexpr char kAccessListAttribute[] = "system.posix_acl_access";

std::string read_access_list(const std::string& path) {
  std::string list(size_t{64} << 10, '\0');  // No attribute is larger.
  const ssize_t size = getxattr(path.c_str(), kAccessListAttribute, list.data(), list.size());
  return list.substr(0, size < 0 ? 0 : static_cast<size_t>(size));
}

bool write_access_list(const std::string& path, const std::string& list) {
  if (list.empty()) return removexattr(path.c_str(), kAccessListAttribute) == 0;
  return setxattr(path.c_str(), kAccessListAttribute, list.data(), list.size(), 0) == 0;
}
#elif defined(TFCKPT_MACOS)
using AccessList = std::unique_ptr<std::remove_pointer_t<acl_t>, int (*)(void*)>;

std::string read_access_list(const std::string& path) {
  const AccessList acl(acl_get_file(path.c_str(), ACL_TYPE_EXTENDED), acl_free);
  acl_entry_t first = nullptr;
  if (!acl || acl_get_entry(acl.get(), ACL_FIRST_ENTRY, &first) != 0) return "";
  const ssize_t size = acl_size(acl.get());
  std::string list(static_cast<size_t>(size), '\0');
  acl_copy_ext(list.data(), acl.get(), size);
  return list;
}

bool write_access_list(const std::string& path, const std::string& list) {
  const AccessList acl(list.empty() ? acl_init(0) : acl_copy_int(list.data()), acl_free);
  return acl && acl_set_file(path.c_str(), ACL_TYPE_EXTENDED, acl.get()) == 0;
}
#else
std::string read_access_list(const std::string& /*path*/) { return ""; }
bool write_access_list(const std::string& /*path*/, const std::string& /*list*/) { return true; }
#endif

}  // namespace

std::optional<FileAccess> file_access(const std::string& path) {
  struct stat status {};
  if (uninterrupted([&] { return ::stat(path.c_str(), &status); }) != 0) return std::nullopt;
  return FileAccess{status.st_mode & 0777U, status.st_uid,           status.st_gid,
                    read_access_list(path), S_ISREG(status.st_mode), status.st_nlink > 1};
}

bool is_symbolic_link(const std::string& path) {
  struct stat status {};
  return uninterrupted([&] { return lstat(path.c_str(), &status); }) == 0 &&
         S_ISLNK(status.st_mode);
}

absl::Status set_file_access(const std::string& path, const FileAccess& access) {
  const std::optional<FileAccess> now = file_access(path);
  if (!now) return os_error(errno, "look at", path);
  // Mounts that give all files the same owner and permissions may refuse to set even those.
  const bool has_group = (now->owner == access.owner && now->group == access.group) ||
                         chown(path.c_str(), access.owner, access.group) == 0 ||
                         now->group == access.group ||
                         chown(path.c_str(), static_cast<uid_t>(-1), access.group) == 0;
  if (!has_group) return os_error(errno, "set the group of", path);
  if (now->access_list != access.access_list && !write_access_list(path, access.access_list)) {
    return os_error(errno, "set the access control list of", path);
  }
  if (now->permissions != access.permissions &&
      chmod(path.c_str(), static_cast<mode_t>(access.permissions)) != 0) {
    return os_error(errno, "set the permissions of", path);
  }
  return absl::OkStatus();
}

NewFileLimit::NewFileLimit(uint32_t allowed) : previous_(umask(0077)) {
  umask(static_cast<mode_t>(previous_ | (~allowed & 0777U)));
}

NewFileLimit::~NewFileLimit() { umask(static_cast<mode_t>(previous_)); }

}  // namespace tfckpt::os
