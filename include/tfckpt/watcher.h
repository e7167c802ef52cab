// For evaluators: follow the checkpoints that another process writes.

#ifndef TFCKPT_WATCHER_H_
#define TFCKPT_WATCHER_H_

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/export.h"
#include "tfckpt/path.h"

namespace tfckpt {

// How long and how often to look for a new checkpoint.
struct WatchOptions {
  // How long one wait may last. Unset waits for ever; zero looks once.
  std::optional<double> timeout_secs;
  // The time between two looks.
  double poll_secs = 1;
  // For CheckpointIterator: the least time between two checkpoints.
  double min_interval_secs = 0;
  // Asked at each timeout. False waits again; true, or no function, gives up.
  std::function<bool()> give_up;
  ReaderOptions reader;
};

// Waits until the latest checkpoint of `directory`, which need not exist yet, is
// another than `last_prefix` (empty for any). It comes back open, so the trainer
// may prune it meanwhile. DeadlineExceeded at the timeout.
TFCKPT_API absl::StatusOr<CheckpointReader> wait_for_new_checkpoint(
    PathView directory, PathView last_prefix, const WatchOptions& options = {});

// The counterpart of tf.train.checkpoints_iterator. It gives the latest
// checkpoint each time, so a slow evaluator skips some.
//
//   CheckpointIterator checkpoints(directory, options);
//   absl::StatusOr<CheckpointReader> reader;
//   while ((reader = checkpoints.next()).ok()) evaluate(*reader);
//   if (!absl::IsDeadlineExceeded(reader.status())) return reader.status();
//
// Not thread-safe.
class TFCKPT_API CheckpointIterator {
 public:
  explicit CheckpointIterator(PathView directory, WatchOptions options = {});

  // As wait_for_new_checkpoint(). It may be called again after an error.
  absl::StatusOr<CheckpointReader> next();

 private:
  std::string directory_;
  WatchOptions options_;
  std::string last_prefix_;
  std::chrono::steady_clock::time_point last_time_;
};

}  // namespace tfckpt

#endif  // TFCKPT_WATCHER_H_
