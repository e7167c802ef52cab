// Matches the words of a command line to a Usage.

#ifndef TFCKPT_CLI_COMMAND_LINE_H_
#define TFCKPT_CLI_COMMAND_LINE_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/usage.h"

namespace tfckpt::cli {

// Stores `words`, which follow the subcommand's name, in the parameters' targets.
absl::Status parse_command_line(const Usage& usage, const std::vector<std::string>& words);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_COMMAND_LINE_H_
