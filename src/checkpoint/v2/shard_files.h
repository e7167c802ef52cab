// The open data files of a V2 checkpoint, and what to say when one falls short.

#ifndef TFCKPT_CHECKPOINT_V2_SHARD_FILES_H_
#define TFCKPT_CHECKPOINT_V2_SHARD_FILES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/checkpoint.h"
#include "format/bundle/bundle_index.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

struct Shard {
  int id = 0;
  std::string path;
  // Null if it could not be opened, and `status` then says why.
  std::unique_ptr<ReadableFile> file;
  absl::Status status;
  uint64_t size = 0;
  // Where the last bytes that the index places in it end.
  uint64_t needed = 0;
};

// Thread-safe. Placements are those of the index that it was opened with.
class ShardFiles {
 public:
  // Opens the shards that the index uses, so many at once. It fails when descriptors run out, or a
  // bucket does not answer.
  static absl::StatusOr<ShardFiles> open(FileSystem& fs, const std::string& prefix,
                                         const BundleIndex& index, int at_once);

  const Shard& of(const Placement& placement) const;

  // Those that exist, used or not, and their total size.
  const std::vector<StoredFile>& found() const { return found_; }
  uint64_t total_size() const { return total_size_; }

  // OK if the shard is open and long enough for these bytes of `tensor`.
  absl::Status check(std::string_view tensor, const Placement& placement) const;

  // DataLoss unless `crc` is what the index records.
  absl::Status check_crc(std::string_view tensor, const Placement& placement, uint32_t crc) const;

  // `cause` with the tensor, the file and the place, and what else the file may be.
  absl::Status explain(std::string_view tensor, const Placement& placement,
                       const absl::Status& cause) const;

 private:
  // By id.
  std::vector<Shard> shards_;
  std::vector<StoredFile> found_;
  uint64_t total_size_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_V2_SHARD_FILES_H_
