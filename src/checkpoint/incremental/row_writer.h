// Writes the rows that a save does not share.

#ifndef TFCKPT_CHECKPOINT_INCREMENTAL_ROW_WRITER_H_
#define TFCKPT_CHECKPOINT_INCREMENTAL_ROW_WRITER_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "checkpoint/incremental/tracked_tensor.h"
#include "io/chunks.h"

namespace tfckpt::internal {

// Makes the data file number `file`, at `path`, from the tensors' narrowed views, each byte of
// which it reads once, and syncs it. It adds the new extents to the end of each stored table's, and
// records their blocks from the very copy that is written. So the hashes agree with the file even
// if a variable is changing.
absl::Status write_fresh_rows(FileSystem& fs, absl::Span<TrackedTensor* const> tensors,
                              uint32_t file, const std::string& path, const PartOptions& options,
                              Progress& progress);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_INCREMENTAL_ROW_WRITER_H_
