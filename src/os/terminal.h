// Where a command's output goes.

#ifndef TFCKPT_OS_TERMINAL_H_
#define TFCKPT_OS_TERMINAL_H_

#include <cstddef>
#include <string_view>

namespace tfckpt::os {

struct Terminals {
  // Whether standard output, and standard error, is a terminal.
  bool out = false;
  bool err = false;
  size_t columns = 80;
};

// It also has them understand escape sequences.
Terminals find_terminals();

// For the start of main(). From then on the standard streams pass on their bytes unchanged, and a
// terminal shows them as UTF-8.
void use_utf8_output();

// For the library, which must leave the program's streams and terminal as they are.
void write_to_standard_error(std::string_view utf8);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_TERMINAL_H_
