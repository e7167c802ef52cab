// Finds the runs under a log directory.

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "io/files.h"
#include "io/path.h"
#include "summary/event_file.h"
#include "tfckpt/event_reader.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

// A device and an inode. The inode is 0 where the file system has none.
using DirectoryId = std::pair<uint64_t, uint64_t>;

struct FoundDirectory {
  // Relative to the log directory, for which it is empty.
  std::string name;
  DirectoryId id;
  // Its place in the list of those found.
  size_t parent = 0;
};

// Links can give a directory more names than there is time to visit.
constexpr int kMostNamesOfADirectory = 32;

// Whether `id` is that of found[index] or of a directory on the way to it.
bool leads_back(const std::vector<FoundDirectory>& found, size_t index, const DirectoryId& id) {
  while (found[index].id != id && index != 0) index = found[index].parent;
  return found[index].id == id;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> find_runs(PathView logdir,
                                                   const EventReaderOptions& options) try {
  const std::shared_ptr<FileSystem> fs = internal::file_system_for(logdir, options.file_system);
  const std::string root = internal::or_current(logdir);
  TFCKPT_ASSIGN_OR_RETURN(const FileInfo top, fs->stat(root));
  std::vector<FoundDirectory> found = {{"", {top.device, top.inode}, 0}};
  std::map<DirectoryId, int> name_counts;
  std::vector<std::string> runs;
  for (size_t index = 0; index < found.size(); ++index) {
    const std::string run = found[index].name;
    const std::string directory = run.empty() ? root : internal::join_path(root, run);
    absl::StatusOr<std::vector<std::string>> names =
        internal::printable_status(fs->list(directory));
    if (!names.ok()) {
      if (internal::is_store_failure(directory, names.status())) return names.status();
      const bool forbidden = absl::IsPermissionDenied(names.status());
      if (run.empty() || !(forbidden || absl::IsNotFound(names.status()))) return names.status();
      if (forbidden) internal::warn("runs may be left out: ", names.status().message());
      continue;
    }
    std::sort(names->begin(), names->end());
    bool has_events = false;
    for (const std::string& name : *names) {
      const std::string path = internal::join_path(directory, name);
      const absl::StatusOr<FileInfo> info = fs->stat(path);
      if (internal::is_store_failure(path, info.status())) return info.status();
      if (!info.ok()) {
        // Other files come and go while a run is training.
        if (internal::is_event_file_name(name) || !absl::IsNotFound(info.status())) {
          internal::warn("events may be left out: ", info.status().message());
        }
        continue;
      }
      if (!info->is_directory) {
        has_events = has_events || internal::is_event_file_name(name);
        continue;
      }
      const DirectoryId id = {info->device, info->inode};
      if (info->inode != 0 && leads_back(found, index, id)) continue;
      const int count = info->inode == 0 ? 1 : ++name_counts[id];
      if (count <= kMostNamesOfADirectory) {
        found.push_back({internal::join_path(run, name), id, index});
      } else if (count == kMostNamesOfADirectory + 1) {
        internal::warn("left out ", path, " and further links to the same directory, which has ",
                       kMostNamesOfADirectory, " other names already");
      }
    }
    if (has_events) runs.push_back(internal::or_current(run));
  }
  std::sort(runs.begin(), runs.end());
  return runs;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
