#include "store/claim.h"

#include "io/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<Claim> Claim::take(const RunDirectory& directory, std::string_view stem) {
  Claim claim;
  TFCKPT_RETURN_IF_ERROR(make_directories(*directory.fs, directory.path));
  TFCKPT_ASSIGN_OR_RETURN(claim.state_lock_, directory.lock_state());
  TFCKPT_ASSIGN_OR_RETURN(claim.prefix_lock_, directory.lock_prefix(stem));
  if (!claim.has_locks()) return claim;
  const absl::StatusOr<FileInfo> file = directory.fs->stat(directory.state_lock_path());
  if (file.ok()) claim.locked_ = *file;
  if (!file.ok() && !absl::IsNotFound(file.status())) return file.status();
  return claim;
}

absl::StatusOr<bool> Claim::holds(const RunDirectory& directory) const {
  const absl::StatusOr<FileInfo> found =
      directory.fs->stat(locked_ ? directory.state_lock_path() : directory.path);
  if (absl::IsNotFound(found.status())) return false;
  TFCKPT_RETURN_IF_ERROR(found.status());
  return !locked_ || is_same_file(*found, *locked_);
}

}  // namespace tfckpt::internal
