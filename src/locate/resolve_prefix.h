// From whatever path a person passes to the prefix of a checkpoint.

#ifndef TFCKPT_LOCATE_RESOLVE_PREFIX_H_
#define TFCKPT_LOCATE_RESOLVE_PREFIX_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// The prefix for any path that CheckpointReader::open takes. For a directory it is the latest
// checkpoint that has an index, so that damage is reported, not hidden.
absl::StatusOr<std::string> resolve_prefix(FileSystem& fs, std::string_view path,
                                           std::string_view latest_filename);

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_RESOLVE_PREFIX_H_
