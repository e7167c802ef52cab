#include <iostream>

#include "cli/console.h"
#include "cli/run.h"
#include "os/signals.h"
#include "os/terminal.h"

int main(int argc, char** argv) {
  tfckpt::os::survive_file_size_limit();
  tfckpt::os::use_utf8_output();
  tfckpt::cli::Console console(std::cout, std::cerr, tfckpt::os::find_terminals());
  return static_cast<int>(tfckpt::cli::run({argv + (argc > 0 ? 1 : 0), argv + argc}, console));
}
