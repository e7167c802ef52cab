#include "store/directory_lock.h"

#include <string>

#include "base/text.h"
#include "io/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Null where the file system has no locks. `owned` is what the lock stands for.
absl::StatusOr<std::unique_ptr<FileLock>> take_lock(FileSystem& fs, const std::string& lock_path,
                                                    std::string_view owned) {
  absl::StatusOr<std::unique_ptr<FileLock>> lock = fs.lock(lock_path);
  if (absl::IsUnimplemented(lock.status())) return std::unique_ptr<FileLock>();
  if (absl::IsAborted(lock.status())) {
    return absl::FailedPreconditionError(cat(
        "another Saver, in this process or another, owns ", owned, " (it has locked ", lock_path,
        "). Stop that one; or, to run two side by side, give each its own directory, or its "
        "own prefix and SaverOptions::latest_filename. A Restorer can read beside it"));
  }
  return lock;
}

}  // namespace

absl::StatusOr<DirectoryLock> DirectoryLock::take(const RunDirectory& directory,
                                                  std::string_view stem) {
  FileSystem& fs = *directory.fs;
  DirectoryLock lock;
  TFCKPT_ASSIGN_OR_RETURN(
      lock.state_lock_,
      take_lock(fs, directory.state_lock_path(), cat("the state file ", directory.state_path())));
  if (!stem.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(lock.prefix_lock_,
                            take_lock(fs, directory.prefix_lock_path(stem),
                                      cat("the prefix ", directory.path_of(stem))));
  }
  if (!lock.has_locks()) return lock;
  const absl::StatusOr<FileInfo> file = fs.stat(directory.state_lock_path());
  if (file.ok()) lock.locked_ = *file;
  if (!file.ok() && !absl::IsNotFound(file.status())) return file.status();
  return lock;
}

absl::StatusOr<bool> DirectoryLock::holds(const RunDirectory& directory) const {
  const absl::StatusOr<FileInfo> found =
      directory.fs->stat(locked_ ? directory.state_lock_path() : directory.path);
  if (absl::IsNotFound(found.status())) return false;
  TFCKPT_RETURN_IF_ERROR(found.status());
  return !locked_ || is_same_file(*found, *locked_);
}

}  // namespace tfckpt::internal
