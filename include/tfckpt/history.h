// The checkpoints of a run: listing, ranking, pinning and repair.

#ifndef TFCKPT_HISTORY_H_
#define TFCKPT_HISTORY_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/export.h"
#include "tfckpt/path.h"

namespace tfckpt {

// Numbers by name, such as a loss and an accuracy.
using Metrics = std::map<std::string, double>;

// Which end of a metric is best. NaN never is.
enum class Best { kLowest, kHighest };

// Keeps the `count` checkpoints with the best values of one of SaveOptions::metrics.
struct KeepBest {
  std::string metric;
  int count = 1;
  Best best = Best::kLowest;
};

struct CheckpointInfo {
  std::string prefix;
  std::optional<int64_t> step;
  // When it was saved, in Unix seconds.
  double timestamp = 0;
  // Of its index and data files.
  uint64_t bytes = 0;
  // From SaveOptions::metrics.
  Metrics metrics;
  bool pinned = false;
  // The state file lists it.
  bool listed = false;
  // The state file names it as the newest.
  bool latest = false;
  // An error if a file is missing or short. The tensors are not read.
  absl::Status status;
};

// Every checkpoint that is in the directory or that its state file names, oldest
// first, but for a save that has not committed and those being pruned. Safe beside a running Saver.
TFCKPT_API absl::StatusOr<std::vector<CheckpointInfo>> list_checkpoints(
    PathView directory, const DirectoryOptions& options = {});

// The prefix of the complete checkpoint with the best value of `metric`, the
// earlier of two equals. Those that a rewind left behind do not count. NotFound,
// naming the metrics that there are, if none has it.
TFCKPT_API absl::StatusOr<std::string> best_checkpoint(PathView directory, std::string_view metric,
                                                       Best best,
                                                       const DirectoryOptions& options = {});

// The calls below write, durably. They return FailedPrecondition while a Saver
// owns the state file; use its methods then.

// Exempts a checkpoint from retention, or subjects it again from the next save.
TFCKPT_API absl::Status pin_checkpoint(PathView path, const DirectoryOptions& options = {});
TFCKPT_API absl::Status unpin_checkpoint(PathView path, const DirectoryOptions& options = {});

// Rewrites a state file that is lost, garbled, or names what is not there, from
// the complete checkpoints on disk. Deletes nothing, and leaves a sound file as it
// is. Returns the latest prefix.
TFCKPT_API absl::StatusOr<std::string> repair_checkpoint_state(
    PathView directory, const DirectoryOptions& options = {});

}  // namespace tfckpt

#endif  // TFCKPT_HISTORY_H_
