// Where the command writes.

#ifndef TFCKPT_CLI_CONSOLE_H_
#define TFCKPT_CLI_CONSOLE_H_

#include <ostream>
#include <string>
#include <string_view>

#include "os/mutex.h"
#include "os/terminal.h"

namespace tfckpt::cli {

// Reports go to out(). Everything else goes to standard error, through methods
// that any thread may call and that escape control characters.
class Console {
 public:
  Console(std::ostream& out, std::ostream& err, const os::Terminals& terminals = {})
      : out_(out), terminals_(terminals), err_(err) {}

  // Pass text from a file through printable() on its way here.
  std::ostream& out() { return out_; }
  const os::Terminals& terminals() const { return terminals_; }

  void note(std::string_view message) { say("", message); }
  void warn(std::string_view message) { say("warning: ", message); }
  void error(std::string_view message) { say("error: ", message); }

  // Shows a line that the next one replaces; an empty one clears it. Does nothing
  // unless standard error is a terminal.
  void set_status_line(std::string_view line);

 private:
  void say(std::string_view kind, std::string_view message);
  void clear_status_line() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::ostream& out_;
  const os::Terminals terminals_;
  os::Mutex mutex_;
  std::ostream& err_ ABSL_GUARDED_BY(mutex_);
  bool status_line_shown_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_CONSOLE_H_
