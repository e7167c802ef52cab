#include "tfckpt/log.h"

#include <cstdio>
#include <string>
#include <utility>

#include "os/mutex.h"

namespace tfckpt {
namespace {

struct Logger {
  // Recursive, because a sink may call code that logs.
  os::RecursiveMutex mutex;
  LogSink sink ABSL_GUARDED_BY(mutex);
};

// Never destroyed: a Saver in static storage logs from its destructor.
Logger& logger() {
  static auto* const instance = new Logger;
  return *instance;
}

}  // namespace

LogSink set_log_sink(LogSink sink) {
  const os::MutexLock lock(logger().mutex);
  return std::exchange(logger().sink, std::move(sink));
}

void log_message(LogLevel level, std::string_view message) {
  const os::MutexLock lock(logger().mutex);
  if (logger().sink) {
    logger().sink(level, message);
    return;
  }
  std::string line = "tfckpt: ";
  if (level == LogLevel::kWarning) line += "warning: ";
  if (level == LogLevel::kError) line += "error: ";
  line.append(message).push_back('\n');
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace tfckpt
