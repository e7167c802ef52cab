// Takes checkpoints' files away, in an order that leaves every index with all its data.

#ifndef TFCKPT_PUBLISH_REMOVAL_H_
#define TFCKPT_PUBLISH_REMOVAL_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

struct ShardName {
  std::string path;
  int shard_count;
};

// The data files of `prefix`, of whatever shard count. FailedPrecondition if the checkpoint is
// there in another case (locate/spelling.h).
absl::StatusOr<std::vector<ShardName>> shards_on_disk(FileSystem& fs, const std::string& prefix);

// Deletes the checkpoints with these base names: their indexes, then after a sync
// their other files, then syncs again. Gives the number of files removed.
//
// On a disk, a file that cannot be removed gives an error but does not hold up the others. Windows
// lets a program keep one for as long as it likes, and the disk would fill meanwhile.
absl::StatusOr<size_t> delete_checkpoints(FileSystem& fs, const std::string& directory,
                                          const std::vector<std::string>& names);
// The same, for a caller who has just listed the directory's `files`.
absl::StatusOr<size_t> delete_checkpoints(FileSystem& fs, const std::string& directory,
                                          const std::vector<std::string>& names,
                                          const std::vector<std::string>& files);

// Deletes, durably, the data files of `prefix` whose shard count is not its index's:
// what is left of the checkpoint that it replaced, or of an attempt to replace it.
absl::Status delete_stray_shards(FileSystem& fs, const std::string& prefix);

}  // namespace tfckpt::internal

#endif  // TFCKPT_PUBLISH_REMOVAL_H_
