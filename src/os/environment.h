// The process's environment variables.

#ifndef TFCKPT_OS_ENVIRONMENT_H_
#define TFCKPT_OS_ENVIRONMENT_H_

#include <string>

namespace tfckpt::os {

// Empty if it is not set.
std::string environment_variable(const std::string& name);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_ENVIRONMENT_H_
