// What the commands on a run's checkpoints share.

#ifndef TFCKPT_CLI_RUN_CHECKPOINTS_H_
#define TFCKPT_CLI_RUN_CHECKPOINTS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "cli/json.h"
#include "tfckpt/history.h"

namespace tfckpt::cli {

// The prefix of the one checkpoint of `step`.
absl::StatusOr<std::string> checkpoint_of_step(const std::string& directory, int64_t step,
                                               const DirectoryOptions& options);

Json checkpoint_json(const CheckpointInfo& info);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_RUN_CHECKPOINTS_H_
