// Names and directories of the POSIX file system.

#include "os/file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "os/paths.h"
#include "os/posix/descriptor.h"
#include "os/posix/mount.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

class PosixFileSystem final : public FileSystem {
 public:
  explicit PosixFileSystem(Notify notify) : notify_(notify) {}

  absl::StatusOr<std::unique_ptr<ReadableFile>> open(const std::string& path) override {
    return open_posix_file(path, notify_);
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> create(const std::string& path) override {
    return create_posix_file(path);
  }

  absl::StatusOr<std::unique_ptr<FileLock>> lock(const std::string& path) override {
    return lock_posix_file(path);
  }

  absl::StatusOr<FileInfo> stat(const std::string& path) override {
    struct stat status {};
    TFCKPT_RETURN_IF_ERROR(look("look at", path, [&] { return ::stat(path.c_str(), &status); }));
    return to_file_info(status);
  }

  absl::StatusOr<std::vector<std::string>> list(const std::string& directory) override {
    DIR* stream = nullptr;
    TFCKPT_RETURN_IF_ERROR(look("list", directory, [&] {
      stream = opendir(directory.c_str());
      return stream == nullptr ? -1 : 0;
    }));
    const absl::Cleanup close = [stream] { closedir(stream); };
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(stream);
      if (entry == nullptr && errno == 0) return names;
      if (entry == nullptr && errno != EINTR) return reading_error(errno, "list", directory);
      if (entry == nullptr) continue;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
  }

  absl::Status make_directory(const std::string& path) override {
    return call("create the directory", path, [&] { return mkdir(path.c_str(), 0777); });
  }

  absl::Status rename(const std::string& from, const std::string& to) override {
    TFCKPT_RETURN_IF_ERROR(rename_entry(from, to));
    return is_folder(to) && is_on_rclone(to) ? remind_rclone_of_files(to) : absl::OkStatus();
  }

  absl::Status remove(const std::string& path) override {
    const absl::Status status = call("remove", path, [&] { return std::remove(path.c_str()); });
    return absl::IsPermissionDenied(status) ? with_hint(status, sticky_hint(path)) : status;
  }

  absl::Status sync_directory(const std::string& directory) override {
    TFCKPT_RETURN_IF_ERROR(check_path(directory));
    const Descriptor fd = open_shared_file(directory, O_RDONLY | O_DIRECTORY);
    if (!fd) return os_error(errno, "open the directory", directory);
    const int error = sync_descriptor(fd.get());
    if (error == 0) return absl::OkStatus();
    // Some systems only sync what is open for writing, which no directory can be.
    return optional_operation_error(error == EBADF ? ENOTSUP : error, "sync the directory",
                                    directory);
  }

  absl::Status link(const std::string& existing, const std::string& name) override {
    const std::string both = absl::StrCat(existing, " as ", name);
    TFCKPT_RETURN_IF_ERROR(check_path(both));
    if (uninterrupted([&] {
          return linkat(AT_FDCWD, existing.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW);
        }) == 0) {
      return sync_linked(name);
    }
    const int error = errno;
    absl::Status status = optional_operation_error(error, "link", both);
    // EPERM is how FAT, and Linux for another user's file, say that there are no links, and EIO
    // is how rclone does.
    if (error == EPERM || error == EXDEV || error == EMLINK ||
        (error == EIO && is_on_fuse(existing))) {
      return absl::UnimplementedError(status.message());
    }
    return status;
  }

  absl::StatusOr<std::string> absolute(const std::string& path) override {
    if (root_length(path) != 0) return path;
    std::string here(256, '\0');
    while (getcwd(here.data(), here.size()) == nullptr) {
      if (errno != ERANGE) return os_error(errno, "find the working directory for", path);
      here.resize(2 * here.size());
    }
    here.resize(std::strlen(here.c_str()));
    if (path.empty() || path == ".") return here;
    return absl::StrCat(here, here == "/" ? "" : "/", path);
  }

 private:
  static bool is_folder(const std::string& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  }

  // Why `path` may not be replaced or removed, if its folder's sticky bit is the reason.
  static std::string sticky_hint(const std::string& path) {
    struct stat folder {};
    if (::stat(folder_of(path).c_str(), &folder) != 0 || (folder.st_mode & S_ISVTX) == 0) return "";
    const std::string owner = describe_other_owner(path);
    if (owner.empty()) return "";
    return absl::StrCat(path, " is in a sticky folder, and ", owner,
                        "; the folder's owner can allow this with `chmod -t`");
  }

  static absl::Status rename_entry(const std::string& from, const std::string& to) {
    const std::string both = absl::StrCat(from, " to ", to);
    TFCKPT_RETURN_IF_ERROR(check_path(both));
    if (uninterrupted([&] { return std::rename(from.c_str(), to.c_str()); }) == 0) {
      return absl::OkStatus();
    }
    const int error = errno;
    // A rename takes no descriptor, so this is not about the limit on those.
    if (error == EMFILE) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot rename ", both,
          ": the folder has more files than this mount will move (for gcsfuse, mount with "
          "--rename-dir-limit, or use a bucket with a hierarchical namespace)"));
    }
    std::string hint;
    if (error == ENOSYS || error == ENOTSUP) {
      hint = "this mount cannot rename; if it is of a bucket, give the bucket's URL instead";
    }
    if (error == EPERM) hint = sticky_hint(to);
    if (error == EPERM && hint.empty()) hint = sticky_hint(from);
    return with_hint(os_error(error, "rename", both), hint);
  }

  // After a folder is renamed, rclone goes on looking for its files in the old place, and for a
  // while they fail to read or seem empty. Renaming each one away and back puts that right.
  absl::Status remind_rclone_of_files(const std::string& folder) {
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names, list(folder));
    for (const std::string& name : names) {
      const std::string path = absl::StrCat(folder, "/", name);
      if (is_folder(path)) {
        TFCKPT_RETURN_IF_ERROR(remind_rclone_of_files(path));
        continue;
      }
      const std::string away = path + ".moving";
      TFCKPT_RETURN_IF_ERROR(rename_entry(path, away));
      TFCKPT_RETURN_IF_ERROR(rename_entry(away, path));
    }
    return absl::OkStatus();
  }

  // Whoever wrote or copied the file may never have synced it.
  static absl::Status sync_linked(const std::string& name) {
    const Descriptor fd = open_shared_file(name, O_RDONLY);
    const int error = fd ? sync_descriptor(fd.get()) : errno;
    if (error == 0) return absl::OkStatus();
    unlink(name.c_str());
    return optional_operation_error(error == EBADF ? ENOTSUP : error, "sync", name);
  }

  template <typename Call>
  static absl::Status call(std::string_view operation, std::string_view path, Call system_call) {
    TFCKPT_RETURN_IF_ERROR(check_path(path));
    return uninterrupted(system_call) == 0 ? absl::OkStatus() : os_error(errno, operation, path);
  }

  // call() for an operation that changes nothing.
  template <typename Call>
  static absl::Status look(std::string_view operation, std::string_view path, Call system_call) {
    TFCKPT_RETURN_IF_ERROR(check_path(path));
    return with_fresh_lookup(system_call) == 0 ? absl::OkStatus()
                                               : reading_error(errno, operation, path);
  }

  const Notify notify_;
};

}  // namespace

std::shared_ptr<FileSystem> make_file_system(Notify notify) {
  return std::make_shared<PosixFileSystem>(notify);
}

}  // namespace tfckpt::os
