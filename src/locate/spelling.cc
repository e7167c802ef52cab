#include "locate/spelling.h"

#include <optional>

#include "base/hash_table.h"
#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/file_names.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/run_directory.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

bool stands_for(NameOf kind, std::string_view name, const std::string& file) {
  if (kind == NameOf::kFile) return file == name;
  const std::optional<CheckpointFile> parsed = parse_checkpoint_file(file);
  return parsed &&
         (kind == NameOf::kStem ? has_stem(parsed->prefix, name) : parsed->prefix == name);
}

}  // namespace

absl::Status check_spelling(FileSystem& fs, const std::string& directory,
                            const std::vector<std::string>& files, NameOf kind,
                            std::string_view name) {
  HashSet<std::string_view> listed;
  for (const std::string& file : files) {
    if (starts_with(file, name)) continue;
    const std::optional<std::string_view> rest = after_start_in_any_case(file, name);
    if (!rest) continue;
    const std::string respelled = cat(name, *rest);
    if (!stands_for(kind, name, respelled)) continue;
    if (listed.empty()) listed.insert(files.begin(), files.end());
    // If both are listed, or only one is found, this disk tells them apart.
    if (listed.contains(respelled)) return absl::OkStatus();
    TFCKPT_ASSIGN_OR_RETURN(const bool found, exists(fs, join_path(directory, respelled)));
    if (!found) return absl::OkStatus();
    return absl::FailedPreconditionError(
        cat(or_current(directory), " has ", quote(file), ", and its disk does not tell ",
            quote(name), " from ", quote(file.substr(0, file.size() - rest->size())),
            "; spell the name as it is there, or choose one that differs in more than case"));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
