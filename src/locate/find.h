// From what a person typed, or a state file says, to a checkpoint's prefix.

#ifndef TFCKPT_LOCATE_FIND_H_
#define TFCKPT_LOCATE_FIND_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// The base names of the checkpoints among a directory's `files` (those with an
// index, and V1), in ascending order of their numbers, with unnumbered ones first.
absl::StatusOr<std::vector<std::string>> scan_checkpoints(FileSystem& fs,
                                                          const std::string& directory,
                                                          const std::vector<std::string>& files);

// What becomes of a state file's path that leads to no checkpoint.
enum class LostPaths { kAsBaseNames, kAsSpelled };

// Reads a state file, and makes each of its paths one of two kinds:
//  - a bare base name, for a checkpoint in `directory`. That is chosen whenever any
//    file of that name is there, and also when the path leads to no checkpoint;
//  - a path with a slash, absolute or relative to `directory`, to one elsewhere.
// NotFound if there is no file, and DataLoss if it is garbled.
absl::StatusOr<CheckpointState> read_state(FileSystem& fs, const std::string& directory,
                                           std::string_view latest_filename,
                                           LostPaths lost = LostPaths::kAsBaseNames);

// See latest_checkpoint().
absl::StatusOr<std::string> find_latest(FileSystem& fs, const std::string& directory,
                                        std::string_view latest_filename);

// The same search, but for the newest that has an index, whatever state it is in.
absl::StatusOr<std::string> find_latest_indexed(FileSystem& fs, const std::string& directory,
                                                std::string_view latest_filename);

// The prefix for any path that CheckpointReader::open takes. For a directory it is
// the newest checkpoint that has an index, so that damage is reported, not hidden.
absl::StatusOr<std::string> resolve_prefix(FileSystem& fs, std::string_view path,
                                           std::string_view latest_filename);

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_FIND_H_
