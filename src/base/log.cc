#include "tfckpt/log.h"

#include <atomic>
#include <cstdio>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "base/utf8.h"
#include "os/mutex.h"
#include "os/per_process.h"
#include "os/terminal.h"
#include "os/thread_role.h"

namespace tfckpt {
namespace {

struct Logger {
  // Recursive, because a sink may call code that logs.
  os::RecursiveMutex mutex;
};

// Guarded by that mutex, but unlike it passed on to a forked child, so it changes in one store.
// Never destroyed: a Saver in static storage logs from its destructor.
std::atomic<LogSink*> current_sink{nullptr};

}  // namespace

LogSink set_log_sink(LogSink sink) {
  auto next = sink ? std::make_unique<LogSink>(std::move(sink)) : nullptr;
  const os::MutexLock lock(os::per_process<Logger>().mutex);
  const std::unique_ptr<LogSink> previous(current_sink.exchange(next.release()));
  return previous ? std::move(*previous) : nullptr;
}

void log_message(LogLevel level, std::string_view message) try {
  const std::string text = internal::printable_lines(message);
  const os::MutexLock lock(os::per_process<Logger>().mutex);
  const os::ScopedRole role(&os::ThreadRole::holds_up_background);
  if (const LogSink* const sink = current_sink) {
    (*sink)(level, text);
    return;
  }
  std::string line = "tfckpt: ";
  if (level == LogLevel::kWarning) line += "warning: ";
  if (level == LogLevel::kError) line += "error: ";
  line.append(text).push_back('\n');
  os::write_to_standard_error(line);
} catch (const std::bad_alloc&) {
  std::fputs("tfckpt: there was no memory to log a message\n", stderr);
}

}  // namespace tfckpt
