// The calls of checkpoint_state.h that write.

#include <algorithm>
#include <optional>
#include <utility>

#include "base/out_of_memory.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "format/run/state_file.h"
#include "io/files.h"
#include "io/url.h"
#include "locate/run_directory.h"
#include "publish/removal.h"
#include "store/committer.h"
#include "store/outside_change.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

// A path as the state file should record it: relative to the directory if it is inside.
absl::StatusOr<std::string> recorded_path(const RunDirectory& place, const std::string& path) {
  // Only a path of the directory's own kind, URL or local, can lead into it.
  if ((url_root_length(path) == 0) != (url_root_length(place.path) == 0)) return path;
  TFCKPT_ASSIGN_OR_RETURN(const std::string directory, place.fs->absolute(place.path));
  // The question marks of a V1 pattern are in no file's name, and Windows would refuse them.
  const std::optional<V1Glob> glob = parse_v1_glob(path);
  const size_t plain = glob && !base_name(glob->stem).empty() ? glob->stem.size() : path.size();
  TFCKPT_ASSIGN_OR_RETURN(std::string absolute, place.fs->absolute(path.substr(0, plain)));
  absolute += path.substr(plain);
  const std::string inside = join_path(directory, "");
  if (starts_with(absolute, inside)) return absolute.substr(inside.size());
  // A relative path that leads nowhere from here was meant from the directory.
  return is_absolute(path) || has_checkpoint(*place.fs, path).value_or(false) ? absolute : path;
}

absl::Status replace_state(const RunDirectory& place, CheckpointState state) {
  std::vector<std::string>& paths = state.all_model_checkpoint_paths;
  if (state.model_checkpoint_path.empty() || std::count(paths.begin(), paths.end(), "") > 0) {
    return absl::InvalidArgumentError(cat("cannot record an empty path in ", place.state_path()));
  }
  TFCKPT_ASSIGN_OR_RETURN(state.model_checkpoint_path,
                          recorded_path(place, state.model_checkpoint_path));
  for (std::string& path : paths) {
    TFCKPT_ASSIGN_OR_RETURN(path, recorded_path(place, path));
  }
  if (paths.empty() || paths.back() != state.model_checkpoint_path) {
    paths.push_back(state.model_checkpoint_path);
  }
  const size_t times = state.all_model_checkpoint_timestamps.size();
  if (times != 0 && times != paths.size()) {
    return absl::InvalidArgumentError(cat("cannot record ", times, " timestamps for ", paths.size(),
                                          " paths in ", place.state_path()));
  }
  if (state.model_checkpoint_path == place.latest_filename) {
    return absl::InvalidArgumentError(
        cat("a checkpoint cannot have the name of its state file, ", place.state_path()));
  }

  const std::unique_ptr<Committer> committer = committer_for(place);
  TFCKPT_RETURN_IF_ERROR(committer->take_ownership(""));
  return retry_if_changed([&] { return committer->commit_state_file(print_state_file(state)); });
}

// Gives the number of files removed.
absl::StatusOr<size_t> remove_beside_runs(const std::shared_ptr<FileSystem>& fs,
                                          const std::string& prefix) {
  // The locks go at once, so that removals can run side by side. A Saver that starts meanwhile
  // finds the checkpoint whole or gone.
  TFCKPT_RETURN_IF_ERROR(keep_savers_off(fs, prefix).status());
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<Mention> mentions, find_mentions(fs, prefix));
  TFCKPT_ASSIGN_OR_RETURN(const size_t removed,
                          delete_checkpoints(*fs, directory_name(prefix), {base_name(prefix)}));
  for (const Mention& mention : mentions) {
    if (mention.pinned && removed > 0) warn("removed ", prefix, ", which was pinned");
  }
  return removed;
}

}  // namespace
}  // namespace internal

absl::Status update_checkpoint_state(PathView directory, const CheckpointState& state,
                                     const DirectoryOptions& options) try {
  TFCKPT_ASSIGN_OR_RETURN(
      const auto place,
      internal::RunDirectory::at(options.file_system, directory, options.latest_filename));
  return internal::replace_state(place, state);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status remove_checkpoint(PathView prefix,
                               const std::shared_ptr<FileSystem>& file_system) try {
  size_t removed = 0;
  if (!internal::base_name(prefix).empty()) {
    TFCKPT_ASSIGN_OR_RETURN(
        removed, internal::remove_beside_runs(internal::file_system_for(prefix, file_system),
                                              std::string(prefix)));
  }
  if (removed > 0) return absl::OkStatus();
  return absl::NotFoundError(internal::cat("there is no checkpoint with the prefix ", prefix));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
