// Reads the members of a zip archive.

#ifndef TFCKPT_CLI_FILES_ZIP_READER_H_
#define TFCKPT_CLI_FILES_ZIP_READER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "cli/files/input_file.h"
#include "cli/files/tensor_file.h"
#include "cli/files/zip_format.h"

namespace tfckpt::cli::zip {

// Every member lies inside the file and overlaps no other, so an archive cannot
// expand by more than deflate's own ratio.
absl::StatusOr<std::vector<Member>> read_directory(const InputFile& file);

// The member's content. The read that takes its last byte checks its CRC.
// Unimplemented unless it is stored or deflated, and not encrypted.
absl::StatusOr<Stream> open_member(const InputFile& file, const Member& member);

}  // namespace tfckpt::cli::zip

#endif  // TFCKPT_CLI_FILES_ZIP_READER_H_
