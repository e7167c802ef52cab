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
    TFCKPT_RETURN_IF_ERROR(call("look at", path, [&] { return ::stat(path.c_str(), &status); }));
    return to_file_info(status);
  }

  absl::StatusOr<std::vector<std::string>> list(const std::string& directory) override {
    DIR* stream = nullptr;
    TFCKPT_RETURN_IF_ERROR(call("list", directory, [&] {
      stream = opendir(directory.c_str());
      return stream == nullptr ? -1 : 0;
    }));
    const absl::Cleanup close = [stream] { closedir(stream); };
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(stream);
      if (entry == nullptr && errno == 0) return names;
      if (entry == nullptr && errno != EINTR) return os_error(errno, "list", directory);
      if (entry == nullptr) continue;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
  }

  absl::Status make_directory(const std::string& path) override {
    return call("create the directory", path, [&] { return mkdir(path.c_str(), 0777); });
  }

  absl::Status rename(const std::string& from, const std::string& to) override {
    return call("rename", absl::StrCat(from, " to ", to),
                [&] { return std::rename(from.c_str(), to.c_str()); });
  }

  absl::Status remove(const std::string& path) override {
    return call("remove", path, [&] { return std::remove(path.c_str()); });
  }

  absl::Status sync_directory(const std::string& directory) override {
    TFCKPT_RETURN_IF_ERROR(check_path(directory));
    const Descriptor fd = Descriptor::open(directory, O_RDONLY | O_DIRECTORY);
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
    // EPERM is how FAT, and Linux for another user's file, say that there are no links.
    if (error == EPERM || error == EXDEV || error == EMLINK) {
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
  // Whoever wrote or copied the file may never have synced it.
  static absl::Status sync_linked(const std::string& name) {
    const Descriptor fd = Descriptor::open(name, O_RDONLY);
    const int error = fd ? sync_descriptor(fd.get()) : errno;
    if (error == 0) return absl::OkStatus();
    unlink(name.c_str());
    return os_error(error, "sync", name);
  }

  template <typename Call>
  static absl::Status call(std::string_view operation, std::string_view path, Call system_call) {
    TFCKPT_RETURN_IF_ERROR(check_path(path));
    return uninterrupted(system_call) == 0 ? absl::OkStatus() : os_error(errno, operation, path);
  }

  const Notify notify_;
};

}  // namespace

std::shared_ptr<FileSystem> make_file_system(Notify notify) {
  return std::make_shared<PosixFileSystem>(notify);
}

}  // namespace tfckpt::os
