#include "os/posix/mount.h"

#include "absl/strings/match.h"
#include "os/posix/system.h"

#ifdef __linux__
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#else
#include <sys/mount.h>
#endif

namespace tfckpt::os {
namespace {

bool is_fuse(const struct statfs& mount) {
#ifdef __linux__
  constexpr int kFuseType = 0x65735546;  // FUSE_SUPER_MAGIC, which older headers lack.
  return mount.f_type == kFuseType;
#else
  return absl::StrContains(mount.f_fstypename, "fuse");  // As in "macfuse".
#endif
}

}  // namespace

bool is_on_fuse(const std::string& path) {
  struct statfs mount {};
  return statfs(path.c_str(), &mount) == 0 && is_fuse(mount);
}

bool is_on_fuse(int fd) {
  struct statfs mount {};
  return fstatfs(fd, &mount) == 0 && is_fuse(mount);
}

#ifdef TFCKPT_LINUX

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

// The type of a mount does not name its program here, so any FUSE mount may be rclone's.
bool is_on_rclone(const std::string& path) { return is_on_fuse(path); }

#endif

}  // namespace tfckpt::os
