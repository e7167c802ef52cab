// The subcommands.

#ifndef TFCKPT_CLI_COMMANDS_H_
#define TFCKPT_CLI_COMMANDS_H_

#include <memory>
#include <vector>

#include "cli/command.h"

namespace tfckpt::cli {

std::unique_ptr<Command> make_events_command();

// In the order of `tfckpt --help`.
std::vector<std::unique_ptr<Command>> all_commands();

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_COMMANDS_H_
