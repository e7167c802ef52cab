#include "os/paths.h"

#include <cstdlib>

namespace tfckpt::os {

std::string_view path_separators() { return "/"; }

size_t root_length(std::string_view path) { return !path.empty() && path.front() == '/' ? 1 : 0; }

std::string scratch_directory() {
  const char* const directory = std::getenv("TMPDIR");
  return directory != nullptr && *directory != '\0' ? directory : "/tmp";
}

}  // namespace tfckpt::os
