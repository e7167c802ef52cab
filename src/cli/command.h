// What a subcommand is. To add one, write a file in commands/ that defines a Command, and name
// its factory in commands.h and commands.cc.

#ifndef TFCKPT_CLI_COMMAND_H_
#define TFCKPT_CLI_COMMAND_H_

#include "absl/status/statusor.h"
#include "cli/console.h"
#include "cli/usage.h"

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

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_COMMAND_H_
