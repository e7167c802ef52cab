#include "os/environment.h"

#include <cstdlib>
#include <string>

namespace tfckpt::os {

std::string environment_variable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

}  // namespace tfckpt::os
