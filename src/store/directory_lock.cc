#include "store/directory_lock.h"

#include <string>

#include "base/text.h"
#include "io/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// `owned` is what the lock `held` stands for. The remedy names all the locks, since a dead machine
// holds them all.
absl::Status refuse_second_owner(std::string_view owned, std::string_view held,
                                 std::string_view all_locks) {
  return absl::FailedPreconditionError(
      cat("another Saver, in this process or another, owns ", owned, " (it has locked ", held,
          "). Stop that one; or, to run two side by side, give each its own directory, or its "
          "own prefix and SaverOptions::latest_filename. A Restorer can read beside it. If it is "
          "certainly gone, as when a machine dies and an NFS server keeps its locks, delete ",
          all_locks));
}

}  // namespace

absl::StatusOr<DirectoryLock> DirectoryLock::take(const RunDirectory& directory,
                                                  std::string_view stem) {
  FileSystem& fs = *directory.fs;
  // Each lock file, and what it stands for.
  std::vector<std::pair<std::string, std::string>> wanted = {
      {directory.state_lock_path(), cat("the state file ", directory.state_path())}};
  std::string all_locks = directory.state_lock_path();
  if (!stem.empty()) {
    wanted.emplace_back(directory.prefix_lock_path(stem),
                        cat("the prefix ", directory.path_of(stem)));
    all_locks += cat(" and ", directory.prefix_lock_path(stem));
  }

  DirectoryLock result;
  for (const auto& [path, owned] : wanted) {
    absl::StatusOr<std::unique_ptr<FileLock>> lock = fs.lock(path);
    if (absl::IsUnimplemented(lock.status())) continue;
    if (absl::IsAborted(lock.status())) return refuse_second_owner(owned, path, all_locks);
    TFCKPT_RETURN_IF_ERROR(lock.status());
    result.locks_.push_back(*std::move(lock));
    TFCKPT_RETURN_IF_ERROR(result.remember(fs, path));
  }
  // A copy that is made of hard links has the very same lock files.
  if (!result.locked_.empty()) TFCKPT_RETURN_IF_ERROR(result.remember(fs, directory.path));
  return result;
}

absl::Status DirectoryLock::remember(FileSystem& fs, const std::string& path) {
  const absl::StatusOr<FileInfo> info = fs.stat(path);
  if (info.ok()) locked_.emplace_back(path, *info);
  // A FileSystem may keep its locks elsewhere than in files.
  return absl::IsNotFound(info.status()) ? absl::OkStatus() : info.status();
}

absl::StatusOr<bool> DirectoryLock::holds(const RunDirectory& directory) const {
  if (locked_.empty()) {
    const absl::Status found = directory.fs->stat(directory.path).status();
    if (found.ok() || absl::IsNotFound(found)) return found.ok();
    return found;
  }
  for (const auto& [path, locked] : locked_) {
    const absl::StatusOr<FileInfo> found = directory.fs->stat(path);
    if (absl::IsNotFound(found.status())) return false;
    TFCKPT_RETURN_IF_ERROR(found.status());
    if (!is_same_file(*found, locked)) return false;
  }
  return true;
}

}  // namespace tfckpt::internal
