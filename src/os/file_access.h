// Who may read a file, and what other names it has: what is lost when a new file takes its name.

#ifndef TFCKPT_OS_FILE_ACCESS_H_
#define TFCKPT_OS_FILE_ACCESS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace tfckpt::os {

struct FileAccess {
  // The nine bits of chmod.
  uint32_t permissions = 0;
  uint32_t owner = 0;
  uint32_t group = 0;
  // The access control list, as the system stores it; empty if there is none.
  std::string access_list;
  // False for a directory, a pipe or a device.
  bool is_regular = false;
  // Whether the file has more than one name.
  bool has_hard_links = false;
};

// Follows symbolic links. None if `path` leads to no local file.
std::optional<FileAccess> file_access(const std::string& path);

bool is_symbolic_link(const std::string& path);

// Gives a file these permissions, group and list, and also the owner if the process may give files
// away. If it fails, the file is open to nobody whom `access` keeps out, unless it was so before.
absl::Status set_file_access(const std::string& path, const FileAccess& access);

// While it lives, files that any thread creates get no permission outside `allowed`.
class NewFileLimit {
 public:
  explicit NewFileLimit(uint32_t allowed);
  NewFileLimit(const NewFileLimit&) = delete;
  NewFileLimit& operator=(const NewFileLimit&) = delete;
  ~NewFileLimit();

 private:
  uint32_t previous_;
};

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_FILE_ACCESS_H_
