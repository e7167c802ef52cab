// Files that several checkpoints have in common.

#ifndef TFCKPT_IO_SHARED_FILE_H_
#define TFCKPT_IO_SHARED_FILE_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "tfckpt/file_system.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

struct SharedFile {
  std::string path;
  // As of when its content was known.
  FileInfo info;
  // Where the last check of its content stopped.
  uint64_t checked = 0;
  // Chooses the part with which the checks begin. Any number will do.
  uint64_t first_part = 0;
};

// Makes `name`, which is new, hold the file's content without the bytes being sent: by a hard link,
// or in a bucket by a copy on the server. Aborted if the file is no longer as its `info` says, and
// Unimplemented if there are no links, or too many. A failure leaves no such name.
absl::Status share_file(FileSystem& fs, const SharedFile& file, const std::string& name);

// How many such calls, or other short ones, to make at once.
int sharing_threads(const FileSystem& fs, const TransferOptions& options);

// The start and the end of the part to check at this save, of one of several files that have
// `total` bytes together. It starts on a page, and the parts go round the file. Together they are
// 1/64 of the bytes, and at least 4 MiB; in a bucket, where reading costs more, just 4 MiB.
std::pair<uint64_t, uint64_t> next_part_to_check(const FileSystem& fs, SharedFile& file,
                                                 uint64_t total);

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_SHARED_FILE_H_
