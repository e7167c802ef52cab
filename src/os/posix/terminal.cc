#include "os/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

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

void use_utf8_output() {}

void write_to_standard_error(std::string_view utf8) {
  std::fwrite(utf8.data(), 1, utf8.size(), stderr);
}

}  // namespace tfckpt::os
