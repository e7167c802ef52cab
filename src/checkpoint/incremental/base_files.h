// The data files of the *base*, which is the checkpoint that a save shares files with.

#ifndef TFCKPT_CHECKPOINT_INCREMENTAL_BASE_FILES_H_
#define TFCKPT_CHECKPOINT_INCREMENTAL_BASE_FILES_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "checkpoint/incremental/tracked_tensor.h"
#include "io/shared_file.h"

namespace tfckpt::internal {

// Trouble with the base is no error. But for copy(), each call warns of it, and leaves the tensors
// without extents in the files that are affected, so that those rows are written afresh.
class BaseFiles {
 public:
  // `options` must outlive it.
  BaseFiles(FileSystem& fs, absl::Span<TrackedTensor> tensors, const PartOptions& options)
      : fs_(fs), tensors_(tensors), options_(options) {}

  // Opens the files that the tensors' extents refer to. False if one is gone or has been touched.
  bool reopen(std::vector<SharedFile> files);

  // Replaces all that the tensors' stored tables say with what the checkpoint holds, by reading
  // their bytes back. It can be any V2 checkpoint.
  absl::Status read_back(const std::string& prefix);

  // Compares the next part of each file with the hashes. That mostly waits for the disk, so
  // `meanwhile` runs beside it, and may read the tensors' stored tables.
  absl::Status check_next_part(absl::FunctionRef<absl::Status()> meanwhile);

  // Closes the files in which no extent lies, and numbers the others afresh.
  void drop_unused();

  // Extent::file is a position in this list. Past its end are the files of the new checkpoint.
  const std::vector<SharedFile>& files() const { return files_; }

  // Writes and syncs a copy of a file, which may have been deleted since it was opened. The
  // copy takes the file's place here. DataLoss if its rows do not agree with their hashes.
  absl::Status copy(size_t file, const std::string& path);

 private:
  using BlockVisitor =
      absl::FunctionRef<absl::Status(TrackedTensor&, uint64_t start, absl::Span<const uint8_t>)>;

  absl::Status visit_blocks(absl::Span<const ByteSpan> windows, bool past_cache, BlockVisitor visit,
                            std::vector<absl::Status>& faults);
  void give_up(const std::vector<absl::Status>& faults);

  FileSystem& fs_;
  const absl::Span<TrackedTensor> tensors_;
  const PartOptions& options_;
  // Side by side.
  std::vector<SharedFile> files_;
  std::vector<std::shared_ptr<const ReadableFile>> open_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_INCREMENTAL_BASE_FILES_H_
