// Paths as text. Nothing here touches the disk.

#ifndef TFCKPT_IO_PATH_H_
#define TFCKPT_IO_PATH_H_

#include <algorithm>
#include <string>
#include <string_view>

#include "io/url.h"
#include "os/paths.h"

namespace tfckpt::internal {

// How many characters at the start of `path` name a root, such as "/" or "s3://bucket".
inline size_t root_length(std::string_view path) {
  return std::max(os::root_length(path), url_root_length(path));
}

inline bool is_absolute(std::string_view path) { return root_length(path) != 0; }

// `name` inside `directory`; just `name` if that is absolute or `directory` is empty.
inline std::string join_path(std::string_view directory, std::string_view name) {
  if (directory.empty() || is_absolute(name)) return std::string(name);
  std::string path(directory);
  if (os::path_separators().find(path.back()) == std::string_view::npos) path += '/';
  return path.append(name);
}

// What follows the last slash; nothing for a bare bucket.
inline std::string base_name(std::string_view path) {
  return std::string(
      path.substr(std::max(path.find_last_of(os::path_separators()) + 1, url_root_length(path))));
}

// What precedes the last slash: "/" for "/a", and "" for "a".
inline std::string directory_name(std::string_view path) {
  const size_t slash = path.find_last_of(os::path_separators());
  if (slash == std::string_view::npos) return "";
  // If only slashes come before, this is npos, and one more than that is 0.
  const size_t last = path.find_last_not_of(os::path_separators(), slash);
  return std::string(path.substr(0, std::max(last + 1, root_length(path))));
}

// A directory as a FileSystem takes it: "." in place of "".
inline std::string or_current(std::string_view directory) {
  return std::string(directory.empty() ? "." : directory);
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_PATH_H_
