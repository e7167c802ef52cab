#include "locate/directory_contents.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "checkpoint/v1/v1_file.h"
#include "format/run/state_file.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A V1 file can have any name, so it has to be opened. This spares most of the others that.
bool may_be_v1(std::string_view name) {
  if (starts_with(name, ".") || name == kDefaultLatestFilename) return false;
  for (const char* part : {".tfevents.", ".tempstate", ".index", ".data-"}) {
    if (name.find(part) != std::string_view::npos) return false;
  }
  for (const char* ending : {".txt", ".log", ".json", ".csv", ".yaml", ".md", ".py", ".pb",
                             ".pbtxt", ".png", ".jpg", ".jpeg", ".wav", ".npy", ".npz", ".tmp"}) {
    if (ends_with(name, ending)) return false;
  }
  return true;
}

bool looks_like_windows_path(std::string_view path) {
  return path.substr(std::min<size_t>(path.size(), 1), 2) == ":\\" || starts_with(path, "\\") ||
         starts_with(path, ".\\") || starts_with(path, "..\\");
}

// Decides where the paths of one state file lead.
class StatePaths {
 public:
  StatePaths(FileSystem& fs, const std::string& directory, LostPaths lost)
      : fs_(fs), directory_(directory), lost_(lost) {}

  absl::Status resolve(std::string& path) {
    if (is_plain_name(path)) return absl::OkStatus();
    const std::string trimmed(absl::StripAsciiWhitespace(path));
    TFCKPT_RETURN_IF_ERROR(list());
    const std::string either_base = trimmed.substr(trimmed.find_last_of("/\\") + 1);
    // A person may have named one of the checkpoint's files.
    const std::optional<CheckpointFile> file = parse_checkpoint_file(either_base);
    const bool names_file =
        file && (file->kind != CheckpointFile::kV1Shard || file->shard_count > 1);
    for (const std::string& name :
         {base_name(path), either_base, file ? file->prefix : either_base}) {
      const bool is_here =
          prefixes_.contains(name) ||
          (files_.contains(name) && !(names_file && name == either_base) && is_file(name));
      if (is_here && !name.empty()) {
        path = name;
        return absl::OkStatus();
      }
    }
    if (lost_ == LostPaths::kAsSpelled) return absl::OkStatus();
    // What cannot be looked at may be there, and whoever opens it learns why.
    if (has_separator(path)) {
      const absl::StatusOr<bool> found = has_checkpoint(fs_, join_path(directory_, path));
      if (found.ok() ? *found : !absl::IsInvalidArgument(found.status())) return absl::OkStatus();
    }
    const std::string base = looks_like_windows_path(path) ? either_base : base_name(path);
    if (!base.empty()) path = base;
    return absl::OkStatus();
  }

 private:
  absl::Status list() {
    if (listed_) return absl::OkStatus();
    TFCKPT_ASSIGN_OR_RETURN(std::vector<std::string> names, fs_.list(or_current(directory_)));
    for (std::string& name : names) {
      if (auto file = parse_checkpoint_file(name)) prefixes_.insert(std::move(file->prefix));
      files_.insert(std::move(name));
    }
    listed_ = true;
    return absl::OkStatus();
  }

  bool is_file(const std::string& name) const {
    const absl::StatusOr<FileInfo> info = fs_.stat(join_path(directory_, name));
    return !info.ok() || !info->is_directory;
  }

  FileSystem& fs_;
  const std::string& directory_;
  const LostPaths lost_;
  bool listed_ = false;
  HashSet<std::string> files_;
  HashSet<std::string> prefixes_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> scan_checkpoints(FileSystem& fs,
                                                          const std::string& directory,
                                                          const std::vector<std::string>& files) {
  std::set<std::string> found;
  // Data sets are sharded under the same names as V1, and a look at one shard tells.
  HashSet<std::string> tried_globs;
  for (const std::string& name : files) {
    // macOS leaves a "._" twin of each file in archives and on foreign disks.
    if (starts_with(name, "._") || !temporary_stem(name).empty()) continue;
    const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    bool is_checkpoint = file && file->kind == CheckpointFile::kIndex;
    if (file ? file->kind == CheckpointFile::kV1Shard && tried_globs.insert(file->prefix).second
             : may_be_v1(name)) {
      TFCKPT_ASSIGN_OR_RETURN(is_checkpoint, is_v1_file(fs, join_path(directory, name)));
    }
    const std::string& prefix = file ? file->prefix : name;
    if (is_checkpoint) found.insert(prefix);
  }
  return std::vector<std::string>(found.begin(), found.end());
}

bool is_plain_name(const std::string& path) {
  return absl::StripAsciiWhitespace(path).size() == path.size() &&
         path.find('/') == std::string::npos && path.find('\\') == std::string::npos &&
         !parse_checkpoint_file(path);
}

absl::StatusOr<CheckpointState> read_state(FileSystem& fs, const std::string& directory,
                                           std::string_view latest_filename, LostPaths lost) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string text,
                          read_file(fs, join_path(directory, latest_filename), kMaxStateFileBytes));
  return state_from_text(fs, directory, latest_filename, text, lost);
}

absl::StatusOr<CheckpointState> state_from_text(FileSystem& fs, const std::string& directory,
                                                std::string_view latest_filename,
                                                std::string_view text, LostPaths lost) {
  absl::StatusOr<CheckpointState> state = parse_state_file(text);
  if (!state.ok()) {
    return annotate(state.status(),
                    cat("the state file ", join_path(directory, latest_filename), " is damaged"));
  }
  StatePaths paths(fs, directory, lost);
  TFCKPT_RETURN_IF_ERROR(paths.resolve(state->model_checkpoint_path));
  for (std::string& listed : state->all_model_checkpoint_paths) {
    TFCKPT_RETURN_IF_ERROR(paths.resolve(listed));
  }
  return state;
}

}  // namespace tfckpt::internal
