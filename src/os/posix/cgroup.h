// The limits that Linux control groups put on this process. They are the kernel's
// own pseudo-files, not checkpoint files, so they do not go through a FileSystem.

#ifndef TFCKPT_OS_POSIX_CGROUP_H_
#define TFCKPT_OS_POSIX_CGROUP_H_

#include <cstdint>
#include <optional>
#include <string>

namespace tfckpt::os {

// Each is the tightest over the process's group and its ancestors, under version 1
// or 2, and empty if there is no limit. `root` is put before /proc and /sys.

// The processor quota, in cores.
std::optional<double> core_quota(const std::string& root = "");

// The bytes left, also of the machine's own memory. File cache counts as free.
std::optional<uint64_t> memory_headroom(const std::string& root = "");

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_POSIX_CGROUP_H_
