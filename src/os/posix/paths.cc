#include "os/paths.h"

namespace tfckpt::os {

std::string_view path_separators() { return "/"; }

size_t root_length(std::string_view path) { return !path.empty() && path.front() == '/' ? 1 : 0; }

}  // namespace tfckpt::os
