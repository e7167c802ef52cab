// The process's environment variables.

#ifndef TFCKPT_OS_ENVIRONMENT_H_
#define TFCKPT_OS_ENVIRONMENT_H_

#include <string>

namespace tfckpt::os {

// The variable that names the folder for programs' settings, on a system that has one.
#ifdef _WIN32
inline constexpr char kAppDataVariable[] = "APPDATA";
#else
inline constexpr char kAppDataVariable[] = "";
#endif

// Empty if it is not set.
std::string environment_variable(const std::string& name);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_ENVIRONMENT_H_
