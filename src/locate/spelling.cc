#include "locate/spelling.h"

#include <algorithm>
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
  const std::string folded_name = fold_spelling(name);
  HashSet<std::string_view> told_apart;
  for (const std::string& file : files) {
    if (starts_with(file, name)) continue;
    const std::string folded = fold_spelling(file);
    if (!starts_with(folded, folded_name)) continue;
    const std::string ending = folded.substr(folded_name.size());
    const std::string respelled = cat(name, ending);
    if (!stands_for(kind, name, respelled)) continue;
    // Such an ending is in ASCII, so folding has kept its length.
    const auto spelling = std::string_view(file).substr(0, file.size() - ending.size());
    // A disk may tell capitals from small letters and yet not the two encodings of an accent.
    if (!told_apart.insert(spelling).second) continue;
    if (std::find(files.begin(), files.end(), respelled) != files.end()) continue;
    TFCKPT_ASSIGN_OR_RETURN(const bool found, exists(fs, join_path(directory, respelled)));
    if (!found) continue;
    return absl::FailedPreconditionError(cat(
        or_current(directory), " has ", quote(file), ", and its disk does not tell ", quote(name),
        " from ", quote(spelling),
        name.size() == spelling.size()
            ? "; spell the name as it is there, or choose one that differs in more than case"
            : ", whose letters are encoded otherwise; copy the name from there, or choose one in "
              "ASCII"));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
