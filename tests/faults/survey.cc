#include "faults/survey.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "faults/trainer.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {
namespace {

bool is_temporary_name(const std::string& file) { return absl::StrContains(file, ".tfckpt-tmp-"); }

}  // namespace

absl::StatusOr<std::string> survey(const std::shared_ptr<FileSystem>& fs,
                                   const std::string& directory) {
  DirectoryOptions options;
  options.file_system = fs;
  TFCKPT_ASSIGN_OR_RETURN(std::vector<CheckpointInfo> all, list_checkpoints(directory, options));
  std::stable_sort(all.begin(), all.end(), [](const CheckpointInfo& a, const CheckpointInfo& b) {
    return a.step < b.step;
  });
  std::string text;
  for (const CheckpointInfo& info : all) {
    std::string entry =
        stored_version(fs, info.prefix).value_or(absl::StrCat(info.step.value_or(-1), "!"));
    if (info.pinned) entry += 'p';
    for (const auto& [name, value] : info.metrics) absl::StrAppend(&entry, "=", value);
    if (info.latest) entry += '*';
    absl::StrAppend(&text, text.empty() ? "" : " ", info.listed ? "" : "[", entry,
                    info.listed ? "" : "]");
  }
  return text;
}

std::vector<std::string> stray_files(const std::vector<std::string>& files) {
  const std::set<std::string> present(files.begin(), files.end());
  // The "-of-00002" of each prefix's data files. A second one is left from another save.
  std::map<std::string, std::string> shard_counts;
  std::vector<std::string> strays;
  for (const std::string& file : present) {
    const size_t dot = file.rfind('.');
    const std::string prefix = file.substr(0, dot);
    bool belongs = present.count(prefix + ".index") != 0;
    if (absl::StrContains(file, ".data-")) {
      const std::string count = file.substr(file.rfind('-'));
      belongs = belongs && shard_counts.emplace(prefix, count).first->second == count;
    }
    belongs = belongs || file == "checkpoint" || absl::StartsWith(file, ".tfckpt");
    if (!belongs || is_temporary_name(file)) strays.push_back(file);
  }
  return strays;
}

std::vector<std::string> temporary_files(const std::vector<std::string>& files) {
  std::vector<std::string> found;
  std::copy_if(files.begin(), files.end(), std::back_inserter(found), is_temporary_name);
  return found;
}

}  // namespace tfckpt::test
