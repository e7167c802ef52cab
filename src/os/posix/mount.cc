#include "os/posix/mount.h"

#ifdef __linux__
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <fstream>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#endif

namespace tfckpt::os {

#ifdef __linux__

namespace {

// FUSE_SUPER_MAGIC, which older systems have no header for.
constexpr int kFuseType = 0x65735546;

}  // namespace

bool is_on_fuse(const std::string& path) {
  struct statfs mount {};
  return statfs(path.c_str(), &mount) == 0 && mount.f_type == kFuseType;
}

bool is_on_fuse(int fd) {
  struct statfs mount {};
  return fstatfs(fd, &mount) == 0 && mount.f_type == kFuseType;
}

// A line of mountinfo has the mount's device as its third word, and its type after a lone dash.
bool is_on_rclone(const std::string& path) {
  struct stat status {};
  if (!is_on_fuse(path) || stat(path.c_str(), &status) != 0) return false;
  const std::string device = absl::StrCat(major(status.st_dev), ":", minor(status.st_dev));
  std::ifstream mounts("/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    if (words.size() > 2 && words[2] == device) return absl::StrContains(line, " - fuse.rclone ");
  }
  return false;
}

#else

bool is_on_fuse(const std::string& /*path*/) { return false; }
bool is_on_fuse(int /*fd*/) { return false; }
bool is_on_rclone(const std::string& /*path*/) { return false; }

#endif

}  // namespace tfckpt::os
