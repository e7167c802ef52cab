// The calls of checkpoint_state.h that only read. The others need the store's lock.

#include "tfckpt/checkpoint_state.h"

#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/directory_contents.h"
#include "locate/find_latest.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {

absl::StatusOr<CheckpointState> get_checkpoint_state(PathView directory,
                                                     const DirectoryOptions& options) try {
  TFCKPT_ASSIGN_OR_RETURN(
      CheckpointState state,
      internal::read_state(*internal::file_system_for(directory, options.file_system),
                           std::string(directory), options.latest_filename,
                           internal::LostPaths::kAsSpelled));
  state.model_checkpoint_path = internal::join_path(directory, state.model_checkpoint_path);
  for (std::string& path : state.all_model_checkpoint_paths) {
    path = internal::join_path(directory, path);
  }
  return state;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::string> latest_checkpoint(PathView directory,
                                              const DirectoryOptions& options) try {
  return internal::printable_status(
      internal::find_latest(*internal::file_system_for(directory, options.file_system),
                            std::string(directory), options.latest_filename));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

bool checkpoint_exists(PathView prefix, const std::shared_ptr<FileSystem>& file_system) {
  const absl::StatusOr<bool> found = internal::has_checkpoint(
      *internal::file_system_for(prefix, file_system), std::string(prefix));
  if (found.ok() || absl::IsInvalidArgument(found.status())) return found.value_or(false);
  internal::warn("taking ", prefix, " to exist: ", found.status().message());
  return true;
}

}  // namespace tfckpt
