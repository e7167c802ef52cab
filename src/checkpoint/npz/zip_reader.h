// Reads the members of a zip archive, with libzip, from a ReadableFile.

#ifndef TFCKPT_CHECKPOINT_NPZ_ZIP_READER_H_
#define TFCKPT_CHECKPOINT_NPZ_ZIP_READER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/lazy_tensor.h"
#include "os/mutex.h"
#include "tfckpt/file_system.h"

struct zip;

namespace tfckpt::internal {

struct ZipMember {
  std::string name;
  // Unimplemented, with the reason, unless it is stored or deflated, and not encrypted.
  absl::Status supported;
  bool deflated = false;
  // Of its content.
  uint64_t size = 0;
  uint32_t crc = 0;
  // Of its bytes in the file.
  uint64_t stored_size = 0;
  // Where its local header starts, and its bytes after that. 0 if it has no bytes.
  uint64_t header_offset = 0;
  uint64_t data_offset = 0;
};

// Thread-safe once it is open.
class ZipReader {
 public:
  // `file` must outlive the reader, and the reader its streams.
  ZipReader(const ReadableFile& file, std::string path);
  ZipReader(const ZipReader&) = delete;
  ZipReader& operator=(const ZipReader&) = delete;
  ~ZipReader();

  // Lists the members. DataLoss unless each lies inside the file and overlaps no other, so that
  // an archive cannot expand by more than deflate's own ratio.
  absl::Status open();

  const std::vector<ZipMember>& members() const { return members_; }

  // The content of the member with this number. The read that takes its last byte checks its CRC.
  absl::StatusOr<Stream> stream(size_t number) const;

  // DataLoss unless `crc` is the CRC-32 that the archive records.
  absl::Status check_crc(const ZipMember& member, uint64_t crc) const;

 private:
  class Input;
  class Inflater;

  absl::Status open_directory() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status add_member(uint64_t number) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<uint64_t> find_data(const ZipMember& member) const;
  absl::Status check_overlaps() const;

  const ReadableFile& file_;
  const std::string path_;
  std::vector<ZipMember> members_;

  // libzip allows one call at a time on an archive and its members.
  mutable os::Mutex mutex_;
  const std::unique_ptr<Input> input_ ABSL_PT_GUARDED_BY(mutex_);
  zip* archive_ ABSL_GUARDED_BY(mutex_) = nullptr;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_NPZ_ZIP_READER_H_
