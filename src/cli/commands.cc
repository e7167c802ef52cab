#include "cli/commands.h"

namespace tfckpt::cli {

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make :
       {make_ls_command, make_show_command, make_inspect_command, make_verify_command,
        make_diff_command, make_copy_command, make_convert_command, make_average_command,
        make_history_command, make_latest_command, make_pin_command, make_unpin_command,
        make_annotate_command, make_prune_command, make_rewind_command, make_repair_command,
        make_events_command}) {
    commands.push_back(make());
  }
  return commands;
}

void add_latest_filename_option(Usage& usage, DirectoryOptions& options) {
  usage.option("--latest-filename", "NAME", options.latest_filename,
               "The state file's name, if it is not \"checkpoint\".");
}

}  // namespace tfckpt::cli
