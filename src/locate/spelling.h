// Names that differ only in case, or on macOS in whether an accent is a character of its own. The
// disks of Windows and macOS take them for one file, while a run's records would take them for two,
// and so could overwrite or prune what they mean to keep.

#ifndef TFCKPT_LOCATE_SPELLING_H_
#define TFCKPT_LOCATE_SPELLING_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// What a name stands for: one file, a checkpoint's files, or those of all a Saver's checkpoints.
enum class NameOf { kFile, kCheckpoint, kStem };

// FailedPrecondition if `name` leads to a file that the directory's listing, `files`, spells
// otherwise. It asks the disk only if the listing has such a name.
absl::Status check_spelling(FileSystem& fs, const std::string& directory,
                            const std::vector<std::string>& files, NameOf kind,
                            std::string_view name);

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_SPELLING_H_
