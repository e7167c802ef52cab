// The checkpoints of a run: listing, ranking, annotating, pruning, rewinding and repair.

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

// Keeps the `count` checkpoints with the best values of a metric.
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
  // From SaveOptions::metrics and annotate_checkpoint().
  Metrics metrics;
  bool pinned = false;
  // The state file lists it.
  bool listed = false;
  // The state file names it as the newest.
  bool latest = false;
  // An error if a file is missing or short. The tensors are not read.
  absl::Status status;
  // Why retention keeps it, in words: "latest", "recent", "pinned", "lowest loss" and the like.
  // With none, the next save deletes it.
  std::vector<std::string> kept_because;
  // Those of `bytes` that it does not share with an earlier checkpoint through hard links.
  uint64_t added_bytes = 0;
  // See SaverOptions::metadata.
  std::map<std::string, std::string> metadata = {};
  // The tensors, then the metrics, that had turned NaN; see SaverOptions::on_nan.
  std::vector<std::string> nan = {};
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

// The prefix of the run's newest whole checkpoint that has no NaN, other than in tensors that
// always had some or are allowed to. It reads the tensors. NotFound if there is none.
TFCKPT_API absl::StatusOr<std::string> last_finite_checkpoint(PathView directory,
                                                              const DirectoryOptions& options = {});

// The calls below write, atomically and durably. The first three work beside a running Saver, and
// never make it wait. The others return FailedPrecondition while a Saver holds the run's locks.

struct Annotation {
  // Added to those that the checkpoint has, in place of any of the same name.
  Metrics metrics;
  bool pin = false;
};

// Records what an evaluator has found, for SaverOptions::keep_best and hold_until_metric. NotFound
// if retention has given the checkpoint up already, so a pin that returns OK holds.
// FailedPrecondition beside a Saver of release 0.1, which would overwrite it.
TFCKPT_API absl::Status annotate_checkpoint(PathView path, const Annotation& annotation,
                                            const DirectoryOptions& options = {});

// Exempts a checkpoint from retention, or subjects it again from the next save.
TFCKPT_API absl::Status pin_checkpoint(PathView path, const DirectoryOptions& options = {});
TFCKPT_API absl::Status unpin_checkpoint(PathView path, const DirectoryOptions& options = {});

struct PruneOptions : DirectoryOptions {
  // The rules, as in SaverOptions. The latest and the pinned always stay.
  int max_to_keep = 5;
  double keep_checkpoint_every_n_hours = 0;
  int64_t keep_checkpoint_every_n_steps = 0;
  std::vector<KeepBest> keep_best;
  // Go by these rules alone. Otherwise all stays that an earlier rule keeps or holds, or that the
  // run has no record of.
  bool forget_rules = false;
  // Also delete what a rewind left behind, or a Saver found damaged.
  bool left_behind = false;
  // Only report. That also works beside a running Saver.
  bool dry_run = false;
};

struct PruneReport {
  // Each the oldest first. Only `kept` has reasons.
  std::vector<CheckpointInfo> deleted;
  std::vector<CheckpointInfo> kept;
  // The size of the files that lose their last name. A hard link elsewhere keeps a file's space.
  uint64_t freed_bytes = 0;
};

// Applies retention, once, to the checkpoints that have the prefix of the latest. It deletes none
// in favour of an incomplete one: FailedPrecondition if the state file or the latest is damaged.
TFCKPT_API absl::StatusOr<PruneReport> prune_checkpoints(PathView directory,
                                                         const PruneOptions& options);

// As Saver::rewind_to(), without restoring: makes a complete checkpoint the latest of its
// directory, and leaves the later ones behind on disk. In a bucket it stops a running Saver.
TFCKPT_API absl::Status rewind_to_checkpoint(PathView path, const DirectoryOptions& options = {});

// Rewrites a state file that is lost, garbled, or names what is not there, from
// the complete checkpoints on disk. Deletes nothing, and leaves a sound file as it
// is. Returns the latest prefix.
TFCKPT_API absl::StatusOr<std::string> repair_checkpoint_state(
    PathView directory, const DirectoryOptions& options = {});

}  // namespace tfckpt

#endif  // TFCKPT_HISTORY_H_
