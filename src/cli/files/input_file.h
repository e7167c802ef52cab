// An open file whose content is not trusted.

#ifndef TFCKPT_CLI_FILES_INPUT_FILE_H_
#define TFCKPT_CLI_FILES_INPUT_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/file_system.h"

namespace tfckpt::cli {

// Copies share the file.
class InputFile {
 public:
  InputFile(std::shared_ptr<const ReadableFile> file, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {}

  uint64_t size() const { return file_->info().size; }
  bool holds(uint64_t offset, uint64_t length) const {
    return offset <= size() && length <= size() - offset;
  }

  // Both return DataLoss if the file ends too soon, the second before it allocates.
  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) const;
  absl::StatusOr<std::string> read(uint64_t offset, uint64_t length) const;

  // DataLoss, naming the file.
  absl::Status damaged(const std::string& cause) const;
  // The same for a file that does not start as `kind` does. It says what the file is
  // instead, where that shows, and otherwise gives `cause`.
  absl::Status is_not(const std::string& kind, const std::string& cause) const;
  // ResourceExhausted, naming the file.
  absl::Status over_limit(const std::string& what, uint64_t bytes, uint64_t limit) const;

 private:
  absl::Status cut_short(uint64_t offset, uint64_t length) const;

  std::shared_ptr<const ReadableFile> file_;
  std::string path_;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_FILES_INPUT_FILE_H_
