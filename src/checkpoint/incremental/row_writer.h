// Writes the rows that a save does not share.

#ifndef TFCKPT_CHECKPOINT_INCREMENTAL_ROW_WRITER_H_
#define TFCKPT_CHECKPOINT_INCREMENTAL_ROW_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "checkpoint/incremental/tracked_tensor.h"
#include "io/chunks.h"

namespace tfckpt::internal {

// Gives the tensors' fresh rows their places in the data file number `file`, and adds those extents
// to their stored tables, with no checksums yet.
void place_fresh_rows(absl::Span<TrackedTensor* const> tensors, uint32_t file, size_t alignment);

// Makes that file, at `path`, from the tensors' narrowed views, each byte of which it reads once,
// and syncs it. It records the checksums of those extents, and their blocks, from the very copy
// that is written. So the hashes agree with the file even if a variable is changing. It changes
// nothing else of the tables, so another thread may meanwhile work on their other extents.
absl::Status write_fresh_rows(FileSystem& fs, absl::Span<TrackedTensor* const> tensors,
                              uint32_t file, const std::string& path, const PartOptions& options,
                              Progress& progress);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_INCREMENTAL_ROW_WRITER_H_
