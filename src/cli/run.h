// The whole command, apart from the process that it runs in.

#ifndef TFCKPT_CLI_RUN_H_
#define TFCKPT_CLI_RUN_H_

#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/console.h"

namespace tfckpt::cli {

// `words` follow the program's name. The library's log goes to `console` meanwhile.
Exit run(const std::vector<std::string>& words, Console& console);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_RUN_H_
