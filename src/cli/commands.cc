#include "cli/commands.h"

namespace tfckpt::cli {

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(make_events_command());
  return commands;
}

}  // namespace tfckpt::cli
