#include "checkpoint/open.h"

#include <vector>

#include "checkpoint/file_names.h"
#include "checkpoint/single_file.h"
#include "checkpoint/v1/v1_checkpoint.h"
#include "checkpoint/v1/v1_file.h"
#include "checkpoint/v2/v2_checkpoint.h"
#include "format/safetensors/index.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<std::shared_ptr<const Checkpoint>> open_checkpoint(FileSystem& fs,
                                                                  const std::string& prefix) {
  absl::StatusOr<std::shared_ptr<const V2Checkpoint>> bundle = V2Checkpoint::open(fs, prefix);
  if (!absl::IsNotFound(bundle.status())) return bundle;
  absl::StatusOr<std::shared_ptr<const Checkpoint>> older = open_v1_checkpoint(fs, prefix);
  return absl::IsNotFound(older.status()) ? bundle.status() : older;
}

absl::StatusOr<bool> has_checkpoint(FileSystem& fs, const std::string& prefix) {
  const absl::StatusOr<FileInfo> index = fs.stat(index_path(prefix));
  if (index.ok() && !index->is_directory) return true;
  if (!index.ok() && !absl::IsNotFound(index.status())) return index.status();
  if (prefix.empty()) return false;
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> v1_files, find_v1_files(fs, prefix));
  // A damaged V1 file counts too, but not a file that is of another format.
  const bool is_foreign =
      format_of(prefix) != Format::kCheckpoint || is_model_index(base_name(prefix));
  if (!v1_files.empty() && is_foreign) return is_v1_file(fs, prefix);
  return !v1_files.empty();
}

absl::Status check_files(FileSystem& fs, const std::string& prefix) {
  TFCKPT_ASSIGN_OR_RETURN(const auto checkpoint, open_checkpoint(fs, prefix));
  return checkpoint->check_complete();
}

}  // namespace tfckpt::internal
