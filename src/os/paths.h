// How the system spells paths, which io/path.h builds on, and where it keeps scratch files.

#ifndef TFCKPT_OS_PATHS_H_
#define TFCKPT_OS_PATHS_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace tfckpt::os {

// The characters that may stand between the parts of a path. The slash is always one.
std::string_view path_separators();

// How many characters at the start of `path` name a root, such as "/"; 0 for a relative path.
size_t root_length(std::string_view path);

// Where the user wants files that last only while a program runs.
std::string scratch_directory();

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_PATHS_H_
