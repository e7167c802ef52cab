#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "cli/console.h"
#include "cli/run.h"

namespace {

tfckpt::cli::Terminals find_terminals() {
  tfckpt::cli::Terminals terminals;
  terminals.out = isatty(STDOUT_FILENO) != 0;
  terminals.err = isatty(STDERR_FILENO) != 0;
  winsize size{};
  if (ioctl(terminals.err ? STDERR_FILENO : STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
      size.ws_col > 0) {
    terminals.columns = size.ws_col;
  }
  return terminals;
}

}  // namespace

int main(int argc, char** argv) {
  // Passing a file-size limit then fails like a full disk, and is cleaned up after.
  std::signal(SIGXFSZ, SIG_IGN);
  tfckpt::cli::Console console(std::cout, std::cerr, find_terminals());
  return static_cast<int>(tfckpt::cli::run({argv + (argc > 0 ? 1 : 0), argv + argc}, console));
}
