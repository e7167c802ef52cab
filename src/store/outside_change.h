// Replacing or deleting a checkpoint from outside the runs of its directory, which may have pinned
// it, recorded metrics for it, or have a Saver at work on its prefix.

#ifndef TFCKPT_STORE_OUTSIDE_CHANGE_H_
#define TFCKPT_STORE_OUTSIDE_CHANGE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "locate/run_directory.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// Keeps Savers off the prefix that a checkpoint belongs to, while the result lives. Those of other
// prefixes go on, and it creates no file. FailedPrecondition if a Saver owns the prefix.
absl::StatusOr<std::vector<std::unique_ptr<FileLock>>> keep_savers_off(
    const std::shared_ptr<FileSystem>& fs, const std::string& prefix);

// What one run's ledger says of a checkpoint.
struct Mention {
  RunDirectory place;
  bool pinned = false;
  std::vector<std::string> metrics;
  // The run's next save would delete files of that name.
  bool to_delete = false;
  // Not OK if the ledger cannot be used, and so may say anything.
  absl::Status ledger_status;
};

// One for each ledger in the checkpoint's directory that names it, or may, whatever its state
// file is called.
absl::StatusOr<std::vector<Mention>> find_mentions(const std::shared_ptr<FileSystem>& fs,
                                                   const std::string& prefix);

// Readies a run for other content under a checkpoint's base name: the metrics go, and so does any
// plan to delete it. A checkpoint that a metric had kept is kept for good.
absl::Status forget_content(const RunDirectory& place, const std::string& name);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_OUTSIDE_CHANGE_H_
