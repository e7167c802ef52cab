// The event files of one directory: finding them, and adding to them.

#ifndef TFCKPT_SUMMARY_EVENT_FILE_H_
#define TFCKPT_SUMMARY_EVENT_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// Not the "._" twin that macOS gives a file in archives and on foreign disks.
inline bool is_event_file_name(std::string_view name) {
  return name.find("tfevents") != std::string_view::npos && name.substr(0, 2) != "._";
}

// The names of a directory's event files, in the order that TensorBoard reads them.
absl::StatusOr<std::vector<std::string>> list_event_files(FileSystem& fs,
                                                          const std::string& directory);

// Appends records to a file of its own that sorts after every other. A reader
// stops at the first bad record, so nothing is ever written after bytes that may not
// have reached the disk. Not thread-safe.
//
// An object in a bucket cannot be appended to. There each append sends the whole file again, so a
// new one is begun at a modest size.
class EventFile {
 public:
  // `wall_time` names the file and dates its first record. It is finite.
  static absl::StatusOr<EventFile> create(std::shared_ptr<FileSystem> fs, std::string directory,
                                          std::string suffix, double wall_time);

  // Moves on to a new file if this one was deleted or failed to sync.
  absl::Status renew_if_lost();

  // After a failure, the next call must bring the same bytes, which then replace
  // whatever part of them was written. A file that needs its writes in order is left as it is, and
  // they go to a new one.
  absl::Status append(std::string_view records);

  // Makes the content and the name survive a power cut.
  absl::Status sync();

  absl::Status close();

  const std::string& path() const { return path_; }
  bool in_bucket() const;

 private:
  EventFile() = default;
  absl::Status start();
  absl::Status append_in_bucket(std::string_view records);
  absl::Status write_at_end(std::string_view records);

  std::shared_ptr<FileSystem> fs_;
  std::string directory_;
  std::string suffix_;
  double wall_time_ = 0;

  std::string path_;
  std::unique_ptr<WritableFile> file_;
  uint64_t size_ = 0;
  uint64_t synced_size_ = 0;
  bool name_synced_ = false;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SUMMARY_EVENT_FILE_H_
