// The `checkpoint` file of a training directory, and tf.train's calls around it.

#ifndef TFCKPT_CHECKPOINT_STATE_H_
#define TFCKPT_CHECKPOINT_STATE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/path.h"

namespace tfckpt {

inline constexpr std::string_view kDefaultLatestFilename = "checkpoint";

// Where the calls on a training directory find its run.
struct DirectoryOptions {
  // The state file's name.
  std::string latest_filename{kDefaultLatestFilename};
  std::shared_ptr<FileSystem> file_system;
};

// The state file, with the fields of TensorFlow's message.
struct CheckpointState {
  // The newest prefix.
  std::string model_checkpoint_path;
  // Oldest first.
  std::vector<std::string> all_model_checkpoint_paths;
  // Unix seconds: one per path, or none.
  std::vector<double> all_model_checkpoint_timestamps;
  // When the last checkpoint that is kept for good was saved; 0 if unknown.
  double last_preserved_timestamp = 0;
};

// Reads the state file. Relative paths are joined to `directory`. A path that
// points elsewhere gives way to a checkpoint of the same base name beside the
// file. NotFound if there is no file, and DataLoss if it makes no sense.
TFCKPT_API absl::StatusOr<CheckpointState> get_checkpoint_state(
    PathView directory, const DirectoryOptions& options = {});
template <typename Name, internal::IfText<Name> = 0>
absl::StatusOr<CheckpointState> get_checkpoint_state(PathView directory,
                                                     const Name& latest_filename) {
  return get_checkpoint_state(directory, DirectoryOptions{std::string(latest_filename), nullptr});
}

// The prefix of the newest checkpoint whose files are all there at full length.
// It warns when it passes one over, or has to do without the state file and go by
// the ledger and the numbers in names. NotFound when there is no checkpoint, DataLoss
// when there are only damaged ones, and FailedPrecondition if two are equally late.
TFCKPT_API absl::StatusOr<std::string> latest_checkpoint(PathView directory,
                                                         const DirectoryOptions& options = {});
template <typename Name, internal::IfText<Name> = 0>
absl::StatusOr<std::string> latest_checkpoint(PathView directory, const Name& latest_filename) {
  return latest_checkpoint(directory, DirectoryOptions{std::string(latest_filename), nullptr});
}

// Replaces the state file, atomically and durably. The newest path is appended to
// the list unless it is last already, and paths inside `directory` are recorded
// relative to it. FailedPrecondition while a Saver owns the file.
TFCKPT_API absl::Status update_checkpoint_state(PathView directory, const CheckpointState& state,
                                                const DirectoryOptions& options = {});

// True if `prefix` has an index, or V1 files. It does not look inside them. Where an error keeps
// it from telling, it warns and says true, so that nobody starts afresh over a checkpoint.
TFCKPT_API bool checkpoint_exists(PathView prefix,
                                  const std::shared_ptr<FileSystem>& file_system = nullptr);

// Deletes the index, then the data files and `.meta`, of exactly this prefix. Like TensorFlow it
// leaves the state file alone. NotFound if there were none. FailedPrecondition while a Saver owns
// the prefix, which it cannot tell in a bucket. Of a pin it only warns.
TFCKPT_API absl::Status remove_checkpoint(PathView prefix,
                                          const std::shared_ptr<FileSystem>& file_system = nullptr);

}  // namespace tfckpt

#endif  // TFCKPT_CHECKPOINT_STATE_H_
