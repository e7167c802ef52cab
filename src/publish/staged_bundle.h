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

// A whole bundle, synced, under temporary names. Until its index is published,
// destroying it removes its files.
class StagedBundle {
 public:
  // Takes over the part's files, also if it fails. `meta` is the content of a `.meta`
  // to publish with them. The shard count is one that no file of this prefix has, so
  // an earlier checkpoint of the prefix stays whole until the index is swapped.
  static absl::StatusOr<StagedBundle> stage(FileSystem& fs, std::string prefix, Part part,
                                            const std::optional<std::string>& meta);

  StagedBundle(StagedBundle&& other) noexcept;
  StagedBundle& operator=(StagedBundle&&) = delete;
  ~StagedBundle();

  int shard_count() const { return static_cast<int>(shards_.size()); }
  // Whether the prefix had a checkpoint already.
  bool replaces() const { return replaces_; }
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
  bool replaces_ = false;
  bool published_ = false;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_PUBLISH_STAGED_BUNDLE_H_
