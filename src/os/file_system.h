// The operating system's files, behind the FileSystem interface.

#ifndef TFCKPT_OS_FILE_SYSTEM_H_
#define TFCKPT_OS_FILE_SYSTEM_H_

#include <memory>
#include <string>
#include <string_view>

#include "tfckpt/file_system.h"

namespace tfckpt::os {

// Takes a line for the log, which this folder may not include.
using Notify = void (*)(std::string_view message);

// `notify` is told when the file system changes a setting of the whole process, such as its limit
// on open files. Everything else should use the shared instance, from file_system_for().
std::shared_ptr<FileSystem> make_file_system(Notify notify);

// Ends the message of an error that a full disk or quota has caused. Unlike a payload, it survives
// the way to another rank.
inline constexpr char kNoSpaceRemedy[] = " (free some space there)";

// Whether a process of release 0.1 holds this lock file. It takes no lock, and so keeps nobody out.
bool is_locked_by_first_release(const std::string& path);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_FILE_SYSTEM_H_
