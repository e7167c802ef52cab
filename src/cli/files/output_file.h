// A file that appears whole or not at all.

#ifndef TFCKPT_CLI_FILES_OUTPUT_FILE_H_
#define TFCKPT_CLI_FILES_OUTPUT_FILE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/file_system.h"

namespace tfckpt::cli {

// It is written under a temporary name, which is removed if it is never committed.
class OutputFile {
 public:
  // Creates the directory. Unless `replace`, both this and commit() return
  // AlreadyExists if the name is taken.
  static absl::StatusOr<std::unique_ptr<OutputFile>> create(
      const std::string& path, bool replace, const std::shared_ptr<FileSystem>& file_system);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  uint64_t size() const { return size_; }
  absl::Status append(absl::Span<const uint8_t> bytes);
  // Changes bytes that were appended before.
  absl::Status overwrite(uint64_t offset, absl::Span<const uint8_t> bytes);

  // On return the file survives a power cut.
  absl::Status commit();

 private:
  OutputFile() = default;
  absl::Status take_name();

  std::shared_ptr<FileSystem> file_system_;
  std::string path_;
  std::string temporary_;
  bool replace_ = false;
  std::unique_ptr<WritableFile> file_;
  uint64_t size_ = 0;
  // Up to here the system has been asked to start writing.
  uint64_t sent_ = 0;
};

// A name in `directory` that no other process is likely to choose.
std::string temporary_name(const std::string& directory);

// Writes all of `bytes`.
absl::Status write_fully(WritableFile& file, uint64_t offset, absl::Span<const uint8_t> bytes);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_FILES_OUTPUT_FILE_H_
