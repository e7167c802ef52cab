#include "locate/hints.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string_view>

#include "base/text.h"
#include "checkpoint/file_names.h"
#include "format/safetensors/index.h"
#include "io/bucket/bucket_file_system.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/directory_contents.h"
#include "locate/name_order.h"

namespace tfckpt::internal {
namespace {

bool mentions(std::string_view name, std::string_view part) {
  return name.find(part) != std::string_view::npos;
}

// Data without an index, and files that may be that index after a download or a rename.
// Only data of the prefix `only` counts, if that is given.
std::string hint_at_strays(const std::vector<std::string>& files,
                           const std::optional<std::string>& only) {
  std::set<std::string> indexed;
  std::set<std::string> with_data;
  std::set<std::string> candidates;
  for (const std::string& name : files) {
    if (!temporary_stem(name).empty() || starts_with(name, "._")) continue;
    const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    if (!file && mentions(name, ".index") && !is_model_index(name)) candidates.insert(name);
    if (file && file->kind == CheckpointFile::kIndex) indexed.insert(file->prefix);
    if (file && file->kind == CheckpointFile::kShard) with_data.insert(file->prefix);
  }
  std::vector<std::string> missing;
  for (const std::string& prefix : with_data) {
    if (indexed.count(prefix) == 0 && only.value_or(prefix) == prefix) {
      missing.push_back(index_path(prefix));
    }
  }
  for (const std::string& prefix : indexed) {
    if (with_data.count(prefix) == 0) candidates.insert(index_path(prefix));
  }
  std::string hint;
  if (!missing.empty()) {
    hint = cat("; data files are there, but they need the missing ", quote_list(missing, 3),
               ", so copy or download that too");
  }
  if (!candidates.empty() && (!missing.empty() || !only)) {
    hint += cat("; ", quote_list({candidates.begin(), candidates.end()}, 3),
                " may be an index that was renamed or has not finished downloading");
  }
  return hint;
}

// Looks into at most `budget` directories in all, to `depth` levels.
void find_nested_runs(FileSystem& fs, const std::string& directory, std::vector<std::string> files,
                      int depth, int& budget, std::vector<std::string>& found) {
  std::sort(files.begin(), files.end());
  for (const std::string& name : files) {
    if (starts_with(name, ".") || !temporary_stem(name).empty() || --budget < 0) continue;
    const std::string path = join_path(directory, name);
    absl::StatusOr<std::vector<std::string>> inside = fs.list(path);
    if (!inside.ok()) continue;
    const auto is_index = [](const std::string& file) { return ends_with(file, ".index"); };
    if (std::any_of(inside->begin(), inside->end(), is_index)) {
      found.push_back(name == "variables" ? directory : path);
    } else if (depth > 1) {
      find_nested_runs(fs, path, *std::move(inside), depth - 1, budget, found);
    }
  }
}

std::string hint_at_spelling(const FileSystem& fs, std::string_view path) {
  if (starts_with(path, "~")) return "; only a shell expands \"~\", so spell the path out";
  if (url_root_length(path) != 0 && &fs != bucket_file_system().get()) {
    return "; the file system that was given has taken this URL for a path";
  }
  if (mentions(path, "*") || mentions(path, "?")) return "; paths are literal, not patterns";
  if (mentions(path, "\\")) return "; here only \"/\" separates directories";
  return "";
}

}  // namespace

std::string hint_at_prefix(FileSystem& fs, const std::string& prefix) {
  const std::string directory = or_current(directory_name(prefix));
  const absl::StatusOr<std::vector<std::string>> files = list_for_hint(fs, directory);
  if (absl::IsNotFound(files.status())) {
    return cat("; the directory ", directory, " does not exist", hint_at_spelling(fs, prefix));
  }
  if (!files.ok()) return "";
  std::string hint = hint_at_spelling(fs, prefix);
  std::vector<std::string> names =
      scan_checkpoints(fs, directory, *files).value_or(std::vector<std::string>());
  if (names.empty()) return hint + hint_at_directory(fs, directory, *files);
  const std::string base = base_name(prefix);
  const auto keys = order_keys(names);
  std::stable_sort(names.begin(), names.end(),
                   [&](const auto& a, const auto& b) { return keys.at(a) > keys.at(b); });
  std::stable_partition(names.begin(), names.end(), [&](const std::string& name) {
    return starts_with(name, base) || starts_with(base, name);
  });
  return cat(hint, hint_at_strays(*files, base), "; ", directory, " has ", quote_list(names),
             ": name one of them, or the directory for its latest");
}

std::string hint_at_directory(FileSystem& fs, const std::string& directory,
                              const std::vector<std::string>& files) {
  std::string hint = hint_at_strays(files, std::nullopt);
  std::vector<std::string> archives;
  std::vector<std::string> foreign;
  for (const std::string& name : files) {
    for (const char* ending : {".zip", ".tar", ".gz", ".tgz", ".xz", ".zst"}) {
      if (ends_with(name, ending)) archives.push_back(name);
    }
    for (const char* ending : {".h5", ".hdf5", ".keras", ".safetensors", ".npz", ".pt", ".pth"}) {
      if (ends_with(name, ending)) foreign.push_back(name);
    }
  }
  if (!archives.empty()) hint += cat("; ", quote_list(archives, 3), " may need unpacking");
  if (!foreign.empty()) hint += cat("; ", quote_list(foreign, 3), " would be of another format");
  std::vector<std::string> nested;
  int budget = 200;
  find_nested_runs(fs, directory, files, 3, budget, nested);
  if (!nested.empty()) hint += cat("; there are checkpoints in ", quote_list(nested, 4));
  return hint;
}

}  // namespace tfckpt::internal
