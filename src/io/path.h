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

// The characters that stand between the parts of `path`. A URL means the same on every system.
inline std::string_view separators_of(std::string_view path) {
  const std::string_view local = os::path_separators();
  return local.size() > 1 && url_root_length(path) != 0 ? "/" : local;
}

inline bool has_separator(std::string_view path) {
  return path.find_first_of(os::path_separators()) != std::string_view::npos;
}

inline bool ends_in_separator(std::string_view path) {
  return !path.empty() && separators_of(path).find(path.back()) != std::string_view::npos;
}

// "a/b/" is "a/b", but "/" stays.
inline std::string without_final_slashes(std::string_view path) {
  // If there are only slashes, this is npos, and one more than that is 0.
  const size_t last = path.find_last_not_of(separators_of(path));
  return std::string(path.substr(0, std::max(last + 1, root_length(path))));
}

// `name` inside `directory`; just `name` if that is absolute or `directory` is empty.
inline std::string join_path(std::string_view directory, std::string_view name) {
  if (directory.empty() || is_absolute(name)) return std::string(name);
  std::string path(directory);
  // "C:" is the working folder of a drive, and "C:/" another.
  const bool is_drive = path.size() == 2 && os::root_length(path) == 2;
  if (!is_drive && !ends_in_separator(path)) path += '/';
  return path.append(name);
}

// What follows the last slash; nothing for a bare root or bucket.
inline std::string base_name(std::string_view path) {
  return std::string(
      path.substr(std::max(path.find_last_of(separators_of(path)) + 1, root_length(path))));
}

// What precedes the last slash: "/" for "/a", and "" for "a".
inline std::string directory_name(std::string_view path) {
  const size_t end = std::max(path.find_last_of(separators_of(path)) + 1, root_length(path));
  return without_final_slashes(path.substr(0, end));
}

// A directory as a FileSystem takes it: "." in place of "".
inline std::string or_current(std::string_view directory) {
  return std::string(directory.empty() ? "." : directory);
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_PATH_H_
