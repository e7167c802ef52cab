// The subcommands. To add one, write a file in commands/ that defines a Command, and name its
// factory here and in all_commands().

#ifndef TFCKPT_CLI_COMMANDS_H_
#define TFCKPT_CLI_COMMANDS_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/console.h"
#include "cli/usage.h"
#include "tfckpt/history.h"

namespace tfckpt::cli {

// The process's exit status.
enum class Exit {
  kSuccess = 0,
  // `verify` found damage, or `diff` a difference.
  kFinding = 1,
  kError = 2,
};

class Command {
 public:
  virtual ~Command() = default;

  // Names the command, and binds its arguments to members of this object.
  virtual Usage usage() = 0;

  // Called once the arguments are stored. An error goes to standard error, and
  // the process exits with kError.
  virtual absl::StatusOr<Exit> run(Console& console) = 0;
};

std::unique_ptr<Command> make_ls_command();
std::unique_ptr<Command> make_show_command();
std::unique_ptr<Command> make_inspect_command();
std::unique_ptr<Command> make_verify_command();
std::unique_ptr<Command> make_diff_command();
std::unique_ptr<Command> make_copy_command();
std::unique_ptr<Command> make_convert_command();
std::unique_ptr<Command> make_average_command();
std::unique_ptr<Command> make_history_command();
std::unique_ptr<Command> make_latest_command();
std::unique_ptr<Command> make_pin_command();
std::unique_ptr<Command> make_unpin_command();
std::unique_ptr<Command> make_annotate_command();
std::unique_ptr<Command> make_prune_command();
std::unique_ptr<Command> make_rewind_command();
std::unique_ptr<Command> make_repair_command();
std::unique_ptr<Command> make_events_command();

// In the order of `tfckpt --help`.
std::vector<std::unique_ptr<Command>> all_commands();

// The help of an argument that TensorList::open() takes.
inline constexpr char kCheckpointHelp[] =
    "A checkpoint (its prefix, one of its files, or a training or SavedModel directory), a "
    ".safetensors file or an .npz file.";

void add_latest_filename_option(Usage& usage, DirectoryOptions& options);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_COMMANDS_H_
