#include "cli/console.h"

#include "cli/text.h"

namespace tfckpt::cli {

void Console::set_status_line(std::string_view line) {
  if (!terminals_.err) return;
  const os::MutexLock lock(mutex_);
  if (line.empty()) return clear_status_line();
  err_ << "\r" + std::string(line) + "\x1b[K" << std::flush;
  status_line_shown_ = true;
}

void Console::say(std::string_view kind, std::string_view message) {
  const os::MutexLock lock(mutex_);
  clear_status_line();
  err_ << "tfckpt: " + std::string(kind) + internal::printable_lines(message) + "\n" << std::flush;
}

void Console::clear_status_line() {
  if (status_line_shown_) err_ << "\r\x1b[K" << std::flush;
  status_line_shown_ = false;
}

}  // namespace tfckpt::cli
