// Where a command's output goes.

#ifndef TFCKPT_OS_TERMINAL_H_
#define TFCKPT_OS_TERMINAL_H_

#include <cstddef>

namespace tfckpt::os {

struct Terminals {
  // Whether standard output, and standard error, is a terminal.
  bool out = false;
  bool err = false;
  size_t columns = 80;
};

Terminals find_terminals();

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_TERMINAL_H_
