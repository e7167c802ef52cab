#include "os/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

namespace tfckpt::os {

Terminals find_terminals() {
  Terminals terminals;
  terminals.out = isatty(STDOUT_FILENO) != 0;
  terminals.err = isatty(STDERR_FILENO) != 0;
  winsize size{};
  if (ioctl(terminals.err ? STDERR_FILENO : STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
      size.ws_col > 0) {
    terminals.columns = size.ws_col;
  }
  return terminals;
}

}  // namespace tfckpt::os
