// What to tell somebody whose checkpoint is not where they said.

#ifndef TFCKPT_LOCATE_HINTS_H_
#define TFCKPT_LOCATE_HINTS_H_

#include <string>
#include <vector>

#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// Each gives clauses for the end of a message, each starting with "; ", or nothing.
// Errors only cost a hint.

// What the directory of `prefix` has of it, or instead of it.
std::string hint_at_prefix(FileSystem& fs, const std::string& prefix);

// For a directory with these `files`, of which none is a checkpoint: parts of one,
// archives, and subdirectories that hold checkpoints.
std::string hint_at_directory(FileSystem& fs, const std::string& directory,
                              const std::vector<std::string>& files);

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_HINTS_H_
