// A checkpoint whose files are open, so that pruning cannot take them while they are copied.

#ifndef TFCKPT_SAVER_MIRROR_HELD_CHECKPOINT_H_
#define TFCKPT_SAVER_MIRROR_HELD_CHECKPOINT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/v2/v2_checkpoint.h"
#include "locate/run_directory.h"
#include "saver/mirror/sent_files.h"
#include "store/store.h"

namespace tfckpt::internal {

// Called as a copy advances, from any thread. An error ends it.
using CopyProgress = std::function<absl::Status()>;

// Each call gives DataLoss if, and only if, this checkpoint is damaged or gone.
class HeldCheckpoint {
 public:
  static absl::StatusOr<HeldCheckpoint> open(const RunDirectory& directory,
                                             const std::string& name);

  const std::string& name() const { return name_; }

  // A hash of the tensors' names, shapes and checksums, whichever files they are in.
  size_t fingerprint() const;

  // Writes the data into the run of `store`, verifying it on the way, and commits what `plan` says.
  // `directory` is the store's. Files that are in `sent` are not written again. Gives this
  // checkpoint's files as they are there now.
  absl::StatusOr<std::vector<SentFile>> copy_to(
      Store& store, const RunDirectory& directory,
      absl::FunctionRef<absl::StatusOr<Change>(const Run&)> plan, const CopyProgress& progress,
      SentFiles& sent) const;

  // As copy_to() would have given, for a checkpoint that an earlier job has copied to `directory`.
  std::vector<SentFile> find_copies(const RunDirectory& directory) const;

 private:
  // The pieces of one data file, in the order of their offsets.
  using ShardPieces = std::vector<Piece>;

  std::vector<ShardPieces> pieces_by_shard() const;
  absl::Status verify_irregular(const std::vector<ShardPieces>& shards) const;
  const Shard& shard_of(const ShardPieces& pieces) const;
  double local_time() const;
  absl::StatusOr<os::Hash128> read_shard(const ShardPieces& pieces, uint64_t size,
                                         WritableFile* out, const CopyProgress& progress) const;
  absl::StatusOr<os::Hash128> copy_shard(const ShardPieces& pieces, FileSystem& fs,
                                         const std::string& path,
                                         const CopyProgress& progress) const;

  std::string name_;
  std::shared_ptr<FileSystem> fs_;
  std::shared_ptr<const V2Checkpoint> checkpoint_;
  std::optional<std::string> meta_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_MIRROR_HELD_CHECKPOINT_H_
