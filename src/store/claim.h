// A Saver's locks on a directory, which people may move, delete or replace at any time.

#ifndef TFCKPT_STORE_CLAIM_H_
#define TFCKPT_STORE_CLAIM_H_

#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "store/run_directory.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

class Claim {
 public:
  // Creates the directory, and locks its state file and the prefix `stem`.
  static absl::StatusOr<Claim> take(const RunDirectory& directory, std::string_view stem);

  // Whether the directory's path still leads to the files that are locked. Without locks,
  // only whether it leads anywhere.
  absl::StatusOr<bool> holds(const RunDirectory& directory) const;

  bool has_locks() const { return state_lock_ != nullptr; }

 private:
  std::unique_ptr<FileLock> state_lock_;
  std::unique_ptr<FileLock> prefix_lock_;
  // The state lock's file. It is open, so no other file can take its inode.
  std::optional<FileInfo> locked_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_CLAIM_H_
