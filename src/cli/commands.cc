#include "cli/commands.h"

namespace tfckpt::cli {

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  return commands;
}

}  // namespace tfckpt::cli
