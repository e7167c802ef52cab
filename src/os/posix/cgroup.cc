#include "os/posix/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string_view>
#include <vector>

namespace tfckpt::os {
namespace {

// The number that is word `position` of a file, unless it is "max" or negative.
std::optional<uint64_t> number_in(const std::string& path, int position = 0) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  int64_t number = -1;
  for (int i = 0; i <= position; ++i) file >> number;
  if (!file || number < 0) return std::nullopt;
  return static_cast<uint64_t>(number);
}

std::optional<uint64_t> number_after(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  uint64_t number = 0;
  for (std::string word; file >> word;) {
    if (word == key && file >> number) return number;
  }
  return std::nullopt;
}

// The folders of the process's group and its ancestors, each with a final slash. In
// a container only the last of them may exist.
std::vector<std::string> group_folders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {  // "<id>:<controllers>:<path>"
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = "," + line.substr(first + 1, second - first - 1) + ",";
    std::string folder = root + "/sys/fs/cgroup";
    if (controllers.find("," + controller + ",") != std::string::npos) {
      folder.append("/").append(controller);
    } else if (controllers != ",,") {
      continue;
    }
    const std::string path = line.substr(second + 1) + (line.back() == '/' ? "" : "/");
    for (const char c : path) {
      folder += c;
      if (c == '/') folders.push_back(folder);
    }
  }
  return folders;
}

template <typename T>
void tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

}  // namespace

std::optional<double> core_quota(const std::string& root) {
  std::optional<double> cores;
  const auto consider = [&](std::optional<uint64_t> quota, std::optional<uint64_t> period) {
    if (!quota || period.value_or(0) == 0) return;
    tighten(cores, static_cast<double>(*quota) / static_cast<double>(*period));
  };
  for (const std::string& group : group_folders(root, "cpu")) {
    consider(number_in(group + "cpu.max"), number_in(group + "cpu.max", 1));
    consider(number_in(group + "cpu.cfs_quota_us"), number_in(group + "cpu.cfs_period_us"));
  }
  return cores;
}

std::optional<uint64_t> memory_headroom(const std::string& root) {
  std::optional<uint64_t> bytes;
  if (const auto kib = number_after(root + "/proc/meminfo", "MemAvailable:")) bytes = *kib << 10;
  for (const std::string& group : group_folders(root, "memory")) {
    const auto consider = [&](const char* limit_file, const char* usage_file,
                              const std::string& scope) {
      const std::optional<uint64_t> limit = number_in(group + limit_file);
      if (!limit) return;
      const std::string stat = group + "memory.stat";
      const uint64_t cache = number_after(stat, scope + "active_file").value_or(0) +
                             number_after(stat, scope + "inactive_file").value_or(0);
      uint64_t used = number_in(group + usage_file).value_or(0);
      used -= std::min(used, cache);
      tighten(bytes, *limit - std::min(*limit, used));
    };
    consider("memory.max", "memory.current", "");
    consider("memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
  }
  return bytes;
}

}  // namespace tfckpt::os
