#include "io/shared_file.h"

#include <algorithm>

#include "base/text.h"
#include "io/bucket/bucket_file_system.h"
#include "io/chunks.h"
#include "io/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A link is made by name, and the name may have passed to another file.
absl::Status link_same_file(FileSystem& fs, const SharedFile& file, const std::string& name) {
  TFCKPT_RETURN_IF_ERROR(fs.link(file.path, name));
  TFCKPT_ASSIGN_OR_RETURN(const FileInfo linked, fs.stat(name));
  if (is_unchanged(linked, file.info)) return absl::OkStatus();
  return absl::AbortedError(cat(file.path, " has changed since it was read"));
}

}  // namespace

absl::Status share_file(FileSystem& fs, const SharedFile& file, const std::string& name) {
  absl::Status status =
      is_bucket(fs) ? copy_object(file.path, file.info, name) : link_same_file(fs, file, name);
  // It may have taken effect all the same, and the caller will now write under that name.
  if (!status.ok() && !absl::IsUnimplemented(status)) remove_quietly(fs, name);
  return status;
}

// Each link is synced, and a disk serves several syncs with one write of its journal.
int sharing_threads(const FileSystem& fs, const TransferOptions& options) {
  const int wanted = is_bucket(fs) ? 32 : 8;
  return options.max_threads > 0 ? std::min(options.max_threads, wanted) : wanted;
}

std::pair<uint64_t, uint64_t> next_part_to_check(const FileSystem& fs, SharedFile& file,
                                                 uint64_t total) {
  constexpr uint64_t kSavesPerRound = 64;
  constexpr uint64_t kFewestCheckedBytes = uint64_t{4} << 20;
  uint64_t parts = std::max<uint64_t>(total / kFewestCheckedBytes, 1);
  if (!is_bucket(fs)) parts = std::min(parts, kSavesPerRound);
  const uint64_t size = file.info.size;
  const uint64_t part = round_up(size / parts + 1, kDirectIoAlignment);
  if (file.checked == 0) file.checked = file.first_part % parts * part;
  const uint64_t start = file.checked < size && parts > 1 ? file.checked : 0;
  file.checked = std::min(start + part, size);
  return {start, file.checked};
}

}  // namespace tfckpt::internal
