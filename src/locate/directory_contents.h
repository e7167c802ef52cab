// What a directory and its state file hold. latest.h chooses among that.

#ifndef TFCKPT_LOCATE_DIRECTORY_CONTENTS_H_
#define TFCKPT_LOCATE_DIRECTORY_CONTENTS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// The base names of the checkpoints among a directory's `files` (those with an
// index, and V1), in alphabetical order.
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

// Whether a state file's entry is as a Saver writes it, and needs no look at the disk.
bool is_plain_name(const std::string& path);

// As read_state(), for a state file whose `text` has been read.
absl::StatusOr<CheckpointState> state_from_text(FileSystem& fs, const std::string& directory,
                                                std::string_view latest_filename,
                                                std::string_view text,
                                                LostPaths lost = LostPaths::kAsBaseNames);

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_DIRECTORY_CONTENTS_H_
