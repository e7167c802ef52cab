// Gives a bundle's files their final names, in an order that leaves every index with all its
// data after any crash.

#ifndef TFCKPT_PUBLISH_STAGED_BUNDLE_H_
#define TFCKPT_PUBLISH_STAGED_BUNDLE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/v2/part.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// The least count of at least `needed` data files that no file of `prefix` has in its name. With
// it, an earlier checkpoint of the prefix stays whole until the index is swapped.
absl::StatusOr<int> unused_shard_count(FileSystem& fs, const std::string& prefix, size_t needed);

// A whole bundle, synced, under temporary names. Until its index is published,
// destroying it removes its files.
class StagedBundle {
 public:
  // Takes over the part's files, also if it fails, and adds empty ones to make up `shard_count`,
  // which is from unused_shard_count(). `meta` is the content of a `.meta` to publish with them.
  // A data file may have its final name already.
  static absl::StatusOr<StagedBundle> stage(FileSystem& fs, std::string prefix, Part part,
                                            int shard_count,
                                            const std::optional<std::string>& meta = std::nullopt);

  StagedBundle(StagedBundle&& other) noexcept;
  StagedBundle& operator=(StagedBundle&&) = delete;
  ~StagedBundle();

  // Whether the index has, or may have, its final name.
  bool published() const { return published_; }

  // Renames the data, syncs the directory, renames the index, and syncs again.
  absl::Status publish();

  // Removes now what destruction would.
  void discard();

 private:
  StagedBundle(FileSystem& fs, std::string prefix, std::vector<std::string> shards);

  FileSystem& fs_;
  std::string prefix_;
  // Where each file is now.
  std::vector<std::string> shards_;
  std::string meta_;
  std::string index_;
  bool published_ = false;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_PUBLISH_STAGED_BUNDLE_H_
