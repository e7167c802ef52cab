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

// One checkpoint of a run.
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
  // Why retention keeps it, in words. With none, the next save deletes it.
  //
  //   latest, recent                   the state file lists it
  //   pinned                           it has a pin
  //   lowest loss, highest accuracy    that KeepBest rule
  //   every 1000 steps, every 2 hours  that rule has kept it for good
  //   last finite, before more NaN     the run has turned NaN since
  //   awaiting accuracy                it is held for an evaluator
  //   kept for good                    the state file was edited, or the reason is not on record
  //   left behind                      it is beyond a rewind, or was found damaged
  //   not in the run's record          neither the state file nor the ledger names it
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

// The calls that change a run do so atomically and durably. Annotating, pinning and unpinning work
// beside a running Saver, and never make it wait. The others return FailedPrecondition while a
// Saver holds the run's locks, which it never does in a bucket.

// What annotate_checkpoint() records.
struct Annotation {
  // Added to those that the checkpoint has, in place of any of the same name.
  Metrics metrics;
  // Pin it too. False leaves a pin as it is.
  bool pin = false;
};

// Records what an evaluator has found, for SaverOptions::keep_best and hold_until_metric. NotFound
// if retention has given the checkpoint up already, so a pin that returns OK holds.
// FailedPrecondition beside a Saver of release 0.1, which would overwrite it.
//
// The trainer must be able to read the files that the evaluator creates. With a mirror, annotate
// either copy: metrics and unpins reach the other with the next save, while a pin in the mirror
// keeps only the mirror's checkpoint.
TFCKPT_API absl::Status annotate_checkpoint(PathView path, const Annotation& annotation,
                                            const DirectoryOptions& options = {});

// Exempts a checkpoint from retention, or subjects it again from the next save. They fail as
// annotate_checkpoint() does.
TFCKPT_API absl::Status pin_checkpoint(PathView path, const DirectoryOptions& options = {});
TFCKPT_API absl::Status unpin_checkpoint(PathView path, const DirectoryOptions& options = {});

// What prune_checkpoints() keeps.
struct PruneOptions {
  // The rules, as in SaverOptions. The latest, the last finite and the pinned always stay.
  int max_to_keep = 5;
  double keep_checkpoint_every_n_hours = 0;
  int64_t keep_checkpoint_every_n_steps = 0;
  // A metric that no checkpoint has is NotFound.
  std::vector<KeepBest> keep_best;
  // Go by these rules alone. Otherwise all stays that an earlier rule keeps or holds, or that the
  // run has no record of.
  bool forget_rules = false;
  // Also delete what a rewind left behind, or a Saver found damaged. In a bucket such a checkpoint
  // stays until the run has passed its step, since a late removal could hit a new save of that
  // step.
  bool left_behind = false;
  // Only report, and read no tensors. That also works beside a running Saver.
  bool dry_run = false;

  // As in DirectoryOptions.
  std::string latest_filename{kDefaultLatestFilename};
  std::shared_ptr<FileSystem> file_system;
};

// What prune_checkpoints() did, or in a dry run would do.
struct PruneReport {
  // Each the oldest first. Only `kept` has reasons.
  std::vector<CheckpointInfo> deleted;
  std::vector<CheckpointInfo> kept;
  // The size of the files that lose their last name. A hard link elsewhere keeps a file's space.
  uint64_t freed_bytes = 0;
};

// Applies retention, once, to the checkpoints that have the prefix of the latest. It deletes none
// in favour of an incomplete one, and first reads the latest and the last finite in full:
// FailedPrecondition if one of those or the state file is damaged. A run and its mirror are pruned
// apart.
TFCKPT_API absl::StatusOr<PruneReport> prune_checkpoints(PathView directory,
                                                         const PruneOptions& options);

// As Saver::rewind_to(), without restoring: makes a complete checkpoint the latest of its
// directory, and leaves the later ones behind on disk. In a bucket it stops a running Saver. With a
// mirror, rewind a copy that has the checkpoint, and the other follows when the job next starts. If
// that will be on another machine, rewind the mirror.
TFCKPT_API absl::Status rewind_to_checkpoint(PathView path, const DirectoryOptions& options = {});

// Rewrites a state file that is lost, garbled, or names what is not there, from
// the complete checkpoints on disk. Deletes nothing, and leaves a sound file as it
// is. Returns the latest prefix.
TFCKPT_API absl::StatusOr<std::string> repair_checkpoint_state(
    PathView directory, const DirectoryOptions& options = {});

}  // namespace tfckpt

#endif  // TFCKPT_HISTORY_H_
