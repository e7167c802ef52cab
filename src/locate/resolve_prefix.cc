#include "locate/resolve_prefix.h"

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "format/sniff.h"
#include "format/table/table.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/find_latest.h"
#include "locate/hints.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status no_such_checkpoint(FileSystem& fs, const std::string& prefix) {
  return absl::NotFoundError(cat("there is no checkpoint ", prefix, ": ", index_path(prefix),
                                 " does not exist", hint_at_prefix(fs, prefix)));
}

absl::StatusOr<std::string> resolve_directory(FileSystem& fs, const std::string& directory,
                                              std::string_view latest_filename) {
  absl::StatusOr<std::string> latest =
      find_latest(fs, directory, latest_filename, Usable::kIfIndexed);
  if (!absl::IsNotFound(latest.status())) return latest;
  const std::string variables = join_path(directory, "variables/variables");
  TFCKPT_ASSIGN_OR_RETURN(const bool is_saved_model, has_checkpoint(fs, variables));
  if (is_saved_model) return variables;
  if (fs.stat(join_path(directory, "saved_model.pb")).ok()) {
    return annotate(no_such_checkpoint(fs, variables),
                    cat("the SavedModel ", directory, " has no variables, or has lost them"));
  }
  return latest;
}

// The V1 checkpoint whose shards are named after `stem`.
absl::StatusOr<std::string> resolve_v1_stem(FileSystem& fs, const std::string& stem) {
  std::string glob = cat(stem, "-?????", "-of-?????");
  const absl::StatusOr<bool> found = has_checkpoint(fs, glob);
  if (is_store_failure(glob, found.status())) return found.status();
  if (found.ok() && *found) return glob;
  return no_such_checkpoint(fs, stem);
}

absl::StatusOr<std::string> resolve_member(FileSystem& fs, const CheckpointFile& file) {
  TFCKPT_ASSIGN_OR_RETURN(const bool found, has_checkpoint(fs, file.prefix));
  if (found) return file.prefix;
  return resolve_v1_stem(fs, file.prefix);
}

// Whether the file's content, or for one that is garbled its name, makes it a state file.
absl::StatusOr<bool> is_state_file(FileSystem& fs, const std::string& path,
                                   std::string_view latest_filename) {
  TFCKPT_ASSIGN_OR_RETURN(const auto file, fs.open(path));
  const uint64_t size = file->info().size;
  const auto read_at = [&](uint64_t offset, std::string& bytes) {
    return read_exactly(*file, path, offset, mutable_bytes_of(bytes));
  };
  std::string tail(std::min<uint64_t>(size, kTableFooterBytes), '\0');
  TFCKPT_RETURN_IF_ERROR(read_at(size - tail.size(), tail));
  if (ends_like_table(tail)) return false;
  if (base_name(path) == latest_filename || base_name(path) == kDefaultLatestFilename) return true;
  std::string start(std::min<uint64_t>(size, 4 * kSniffBytes), '\0');
  TFCKPT_RETURN_IF_ERROR(read_at(0, start));
  // Without its NULs, ASCII is the same in every encoding that a state file may have.
  start.erase(std::remove(start.begin(), start.end(), '\0'), start.end());
  return start.find("model_checkpoint_path") != std::string::npos;
}

absl::StatusOr<std::string> resolve_other_file(FileSystem& fs, const std::string& path,
                                               std::string_view latest_filename) {
  const std::string name = base_name(path);
  const std::string directory = directory_name(path);
  for (const char* part :
       {"saved_model.pb", "saved_model.pbtxt", "fingerprint.pb", "keras_metadata.pb"}) {
    if (name == part) return resolve_member(fs, {{}, join_path(directory, "variables/variables")});
  }
  TFCKPT_ASSIGN_OR_RETURN(const bool is_state, is_state_file(fs, path, latest_filename));
  if (is_state) return find_latest(fs, directory, name, Usable::kIfIndexed);
  if (name.find(".data-") != std::string::npos && name.find("-of-") != std::string::npos &&
      name.size() > name.rfind("-of-") + 9) {
    return absl::DataLossError(
        cat(path,
            " looks like a data file that was renamed or has not finished downloading; its "
            "name should end like \".data-00000-of-00001\", with an index beside it"));
  }
  // It is V1, or else opening it as that tells what it is.
  return path;
}

}  // namespace

absl::StatusOr<std::string> resolve_prefix(FileSystem& fs, std::string_view path,
                                           std::string_view latest_filename) {
  if (path.empty()) return absl::InvalidArgumentError("the path of a checkpoint is empty");
  const std::string typed(path);
  if (!ends_in_separator(typed)) {
    const absl::StatusOr<FileInfo> index = fs.stat(index_path(typed));
    if (index.ok() && !index->is_directory) return typed;
    // A name may be too long only once ".index" is added.
    if (!index.ok() && !absl::IsNotFound(index.status()) &&
        !absl::IsInvalidArgument(index.status())) {
      return index.status();
    }
  }

  const absl::StatusOr<FileInfo> info = fs.stat(typed);
  if (!info.ok() && !absl::IsNotFound(info.status())) return info.status();
  if (info.ok() && info->is_directory) return resolve_directory(fs, typed, latest_filename);
  if (const auto file = parse_checkpoint_file(typed)) return resolve_member(fs, *file);
  if (info.ok()) return resolve_other_file(fs, typed, latest_filename);
  return resolve_member(fs, {{}, typed});
}

}  // namespace tfckpt::internal
