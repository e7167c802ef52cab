// Writes a zip archive.

#ifndef TFCKPT_CLI_FILES_ZIP_WRITER_H_
#define TFCKPT_CLI_FILES_ZIP_WRITER_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "cli/files/output_file.h"
#include "cli/files/streams.h"

namespace tfckpt::cli::zip {

// Small archives use the zip64 records too, so that there is only one path to test.
// The bytes depend on nothing but the members.
class Writer {
 public:
  Writer(OutputFile& out, bool deflate) : out_(out), deflate_(deflate) {}

  // `name` is UTF-8. `produce` passes the content, piece by piece, to its argument.
  absl::Status add(const std::string& name,
                   const std::function<absl::Status(const Consumer&)>& produce);
  absl::Status finish();

 private:
  OutputFile& out_;
  const bool deflate_;
  std::string directory_;
  uint64_t count_ = 0;
};

}  // namespace tfckpt::cli::zip

#endif  // TFCKPT_CLI_FILES_ZIP_WRITER_H_
