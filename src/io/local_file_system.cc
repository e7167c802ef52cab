// The one instance of the operating system's file system.

#include <memory>
#include <string_view>

#include "os/file_system.h"
#include "tfckpt/file_system.h"
#include "tfckpt/log.h"

namespace tfckpt {

std::shared_ptr<FileSystem> posix_file_system() {
  const os::Notify to_log = [](std::string_view message) { log_message(LogLevel::kInfo, message); };
  // Never destroyed: a Saver in static storage may be the last to use it.
  static const auto* const instance = new std::shared_ptr<FileSystem>(os::make_file_system(to_log));
  return *instance;
}

}  // namespace tfckpt
