// A file of any size that appears whole or not at all.

#ifndef TFCKPT_IO_OUTPUT_FILE_H_
#define TFCKPT_IO_OUTPUT_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// It is written under a temporary name, which is removed if it is never committed. An object in a
// bucket needs none.
class OutputFile {
 public:
  // Creates the directory. Unless `replace`, both this and commit() return AlreadyExists if the
  // name is taken. `fs` must outlive the result. The temporary name is made from `stem`, and not
  // from `path`, which may be as long as a name can be.
  static absl::StatusOr<std::unique_ptr<OutputFile>> create(FileSystem& fs, const std::string& path,
                                                            bool replace,
                                                            std::string_view stem = ".output");

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  uint64_t size() const { return written_ + buffer_.size(); }
  // Tells roughly how large the file will be, before the first append. An upload sizes its parts by
  // it.
  absl::Status expect(uint64_t size);

  absl::Status append(absl::Span<const uint8_t> bytes);
  // Changes bytes that were appended before, if can_overwrite().
  bool can_overwrite() const { return !file_->needs_writes_in_order(); }
  absl::Status overwrite(uint64_t offset, absl::Span<const uint8_t> bytes);

  // In place of all the above: the caller writes, syncs and closes the file, and destroys it first.
  std::unique_ptr<WritableFile> release() { return std::move(file_); }

  // Ends the writing, for a file that is committed later. In a bucket it appears now.
  absl::Status close();

  // On return the file survives a power cut.
  absl::Status commit();

 private:
  OutputFile(FileSystem& fs, std::string path, bool replace)
      : fs_(fs), path_(std::move(path)), replace_(replace) {}

  absl::Status write_at_end(absl::Span<const uint8_t> bytes);
  absl::Status flush();
  absl::Status take_name();

  FileSystem& fs_;
  const std::string path_;
  const bool replace_;
  // Empty in a bucket.
  std::string temporary_;
  std::unique_ptr<WritableFile> file_;
  bool named_ = false;
  // Short appends wait here. They follow the `written_` bytes that the file has.
  std::vector<uint8_t> buffer_;
  uint64_t written_ = 0;
  // Up to here the system has been asked to start sending the file to the disk.
  uint64_t sent_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_OUTPUT_FILE_H_
