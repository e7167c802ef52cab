// One file of a V1 checkpoint, and how to find them all.

#ifndef TFCKPT_CHECKPOINT_V1_V1_FILE_H_
#define TFCKPT_CHECKPOINT_V1_V1_FILE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "format/table/block_stream.h"
#include "format/table/table.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// An open table of which only the list of blocks is in memory. Thread-safe.
class V1File {
 public:
  // DataLoss, naming the file and saying what it is instead, if it is no table.
  static absl::StatusOr<V1File> open(FileSystem& fs, const std::string& path);

  const std::string& path() const { return path_; }
  uint64_t size() const { return file_->info().size; }
  int requests_at_once() const { return std::max(file_->preferred_requests().in_flight, 1); }
  size_t block_count() const { return blocks_.size(); }
  uint64_t stored_size(size_t block) const { return blocks_[block].handle.size; }

  // The one block that can hold `key`.
  std::optional<size_t> block_of(std::string_view key) const;

  // As in block_stream.h. Errors from here on do not name the file.
  absl::StatusOr<uint64_t> capacity(size_t block) const;
  absl::Status stream(size_t block, StreamedEntryVisitor visit) const;

  // The value of the empty key.
  absl::StatusOr<std::string> header() const;

 private:
  V1File() = default;
  absl::Status read_block_list();

  std::string path_;
  std::unique_ptr<ReadableFile> file_;
  std::vector<DataBlock> blocks_;
};

// Whether the file is a table that is not a V2 index. False also if it is gone, is not a
// regular file or may not be read, since it is then most likely none of ours.
absl::StatusOr<bool> is_v1_file(FileSystem& fs, const std::string& path);

// The paths of the files that exist for a V1 prefix or glob, sorted.
absl::StatusOr<std::vector<std::string>> find_v1_files(FileSystem& fs, const std::string& prefix);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_V1_V1_FILE_H_
