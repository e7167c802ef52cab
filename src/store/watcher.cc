#include "tfckpt/watcher.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/directory_contents.h"
#include "locate/find_latest.h"

namespace tfckpt {
namespace {

using WatchClock = std::chrono::steady_clock;
using WatchSeconds = std::chrono::duration<double>;

// NotFound unless there is a new checkpoint.
absl::StatusOr<CheckpointReader> look_once(const std::string& directory, std::string_view last,
                                           const ReaderOptions& options) {
  FileSystem& fs = *internal::file_system_for(directory, options.file_system);
  const auto is_last = [&](std::string_view prefix) {
    return !last.empty() && internal::base_name(prefix) == internal::base_name(last);
  };
  // Most looks end here, without opening an index.
  const auto state = internal::read_state(fs, directory, options.latest_filename);
  if (state.ok() && is_last(state->model_checkpoint_path)) return absl::NotFoundError("");

  const absl::StatusOr<std::string> latest =
      internal::find_latest(fs, directory, options.latest_filename);
  if (!latest.ok()) return latest.status();
  if (is_last(*latest)) return absl::NotFoundError("");
  return CheckpointReader::open(*latest, options);
}

// What a trainer at work, or a copy in progress, may yet put right. Aborted is also what a stale
// NFS handle gives.
bool may_pass(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsAborted(status) || absl::IsDataLoss(status);
}

}  // namespace

absl::StatusOr<CheckpointReader> wait_for_new_checkpoint(PathView directory, PathView last_prefix,
                                                         const WatchOptions& options) try {
  WatchClock::time_point start = WatchClock::now();
  bool warned = false;
  while (true) {
    absl::StatusOr<CheckpointReader> reader =
        internal::printable_status(look_once(std::string(directory), last_prefix, options.reader));
    if (!may_pass(reader.status())) return reader;
    const bool obstructed = !absl::IsNotFound(reader.status());
    if (obstructed && !std::exchange(warned, true)) {
      internal::warn("waiting for a whole checkpoint: ", reader.status().message());
    }

    WatchSeconds pause(options.poll_secs);
    if (options.timeout_secs) {
      const WatchSeconds timeout(*options.timeout_secs);
      const WatchSeconds left = timeout - (WatchClock::now() - start);
      if (left.count() > 0) {
        pause = std::min(pause, left);
      } else if (options.give_up && !options.give_up()) {
        start = WatchClock::now();
        pause = std::min(pause, timeout);
      } else {
        return absl::DeadlineExceededError(internal::cat(
            "no new checkpoint in ", directory, " within ", timeout.count(), " seconds",
            obstructed ? internal::cat("; ", reader.status().message()) : ""));
      }
    }
    // Windows may make nothing of a shorter one. The state file would then be open all the time,
    // and some of its file systems replace no open file.
    std::this_thread::sleep_for(std::max(pause, WatchSeconds(0.001)));
  }
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

CheckpointIterator::CheckpointIterator(PathView directory, WatchOptions options)
    : directory_(directory), options_(std::move(options)) {}

absl::StatusOr<CheckpointReader> CheckpointIterator::next() try {
  if (!last_prefix_.empty()) {
    std::this_thread::sleep_for(WatchSeconds(options_.min_interval_secs) -
                                (WatchClock::now() - last_time_));
  }
  absl::StatusOr<CheckpointReader> reader =
      wait_for_new_checkpoint(directory_, last_prefix_, options_);
  if (reader.ok()) {
    last_prefix_ = reader->prefix();
    last_time_ = WatchClock::now();
  }
  return reader;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
