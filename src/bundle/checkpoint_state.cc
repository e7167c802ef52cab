// The calls of checkpoint_state.h that only read. The others need the store's lock.

#include "tfckpt/checkpoint_state.h"

#include "bundle/find.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {

absl::StatusOr<CheckpointState> get_checkpoint_state(
    std::string_view directory, std::string_view latest_filename,
    const std::shared_ptr<FileSystem>& file_system) {
  TFCKPT_ASSIGN_OR_RETURN(
      CheckpointState state,
      internal::read_state(*internal::or_posix(file_system), std::string(directory),
                           latest_filename, internal::LostPaths::kAsSpelled));
  state.model_checkpoint_path = internal::join_path(directory, state.model_checkpoint_path);
  for (std::string& path : state.all_model_checkpoint_paths) {
    path = internal::join_path(directory, path);
  }
  return state;
}

absl::StatusOr<std::string> latest_checkpoint(std::string_view directory,
                                              std::string_view latest_filename,
                                              const std::shared_ptr<FileSystem>& file_system) {
  return internal::find_latest(*internal::or_posix(file_system), std::string(directory),
                               latest_filename);
}

bool checkpoint_exists(std::string_view prefix, const std::shared_ptr<FileSystem>& file_system) {
  return internal::has_checkpoint(*internal::or_posix(file_system), std::string(prefix))
      .value_or(false);
}

}  // namespace tfckpt
