// A writer's locks on a directory, which people may move, delete or replace at any time.

#ifndef TFCKPT_STORE_DIRECTORY_LOCK_H_
#define TFCKPT_STORE_DIRECTORY_LOCK_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "locate/run_directory.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

class DirectoryLock {
 public:
  // Locks the state file, and the prefix `stem` unless that is empty. FailedPrecondition, with the
  // remedy, if either is held. Where the file system has no locks it succeeds without.
  static absl::StatusOr<DirectoryLock> take(const RunDirectory& directory, std::string_view stem);

  // Whether the directory's path still leads to the files that are locked. Without locks, only
  // whether it leads anywhere.
  absl::StatusOr<bool> holds(const RunDirectory& directory) const;

  bool has_locks() const { return !locks_.empty(); }

 private:
  absl::Status remember(FileSystem& fs, const std::string& path);

  std::vector<std::unique_ptr<FileLock>> locks_;
  // The lock files and their directory, by path. The files are open, so no others can take their
  // inodes.
  std::vector<std::pair<std::string, FileInfo>> locked_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_DIRECTORY_LOCK_H_
