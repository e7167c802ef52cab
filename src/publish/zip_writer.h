// Writes a zip archive, with libzip, to an OutputFile.

#ifndef TFCKPT_PUBLISH_ZIP_WRITER_H_
#define TFCKPT_PUBLISH_ZIP_WRITER_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "io/output_file.h"

namespace tfckpt::internal {

// Replaces its argument with the next piece of a member's content, which is empty at the end.
using NextPiece = std::function<absl::Status(std::string& piece)>;

struct NewZipMember {
  std::string name;
  // Called when the member's turn comes. The result is dropped before the next member's.
  std::function<absl::StatusOr<NextPiece>()> open;
};

// Why an archive cannot have a member of this name; empty if it can.
std::string why_not_zip_name(const std::string& name);

// The names are distinct. The bytes depend on nothing but the members, `deflate` and whether `out`
// can overwrite, and zip64 records are used where needed. The caller commits `out`.
absl::Status write_zip(const std::vector<NewZipMember>& members, bool deflate, OutputFile& out);

}  // namespace tfckpt::internal

#endif  // TFCKPT_PUBLISH_ZIP_WRITER_H_
