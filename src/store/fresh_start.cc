#include "store/fresh_start.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "io/files.h"
#include "locate/find_latest.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Readers take a run's folder, so it is easily given to a Saver too, in place of a prefix.
bool is_folder_of_a_run(const RunDirectory& directory, const Run& run, const std::string& stem) {
  if (std::find(run.files.begin(), run.files.end(), stem) == run.files.end()) return false;
  const std::string state = join_path(directory.path_of(stem), directory.latest_filename);
  return exists(*directory.fs, state).value_or(false);
}

}  // namespace

absl::Status check_state_is_for(const RunDirectory& directory, const Run& run,
                                const std::string& stem) {
  const auto is_own = [&](const CheckpointRecord& record) {
    return record.listed && has_stem(base_name(record.name), stem);
  };
  if (!run.state.ok() ||
      std::any_of(run.inventory.records.begin(), run.inventory.records.end(), is_own)) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(cat(
      directory.state_path(), " names ", quote(run.latest), ", whose prefix is ",
      quote(split_number(base_name(run.latest)).stem), ", and nothing of the prefix ", quote(stem),
      ". To resume that run, use its prefix. To start another beside it, set "
      "SaverOptions::latest_filename, and SaverOptions::init_from to begin from its values"));
}

absl::Status check_fresh_start(const RunDirectory& directory, const Run& run,
                               const Candidates& candidates, const std::string& stem) {
  TFCKPT_RETURN_IF_ERROR(refuse_tie(directory, run, candidates));
  const std::vector<std::string> indexless = data_without_index(run, stem);
  const std::string nothing_left =
      cat(explain_state_file(directory, run), ", and there is no checkpoint of ",
          directory.path_of(stem), " to fall back on");
  if (!candidates.abandoned.empty()) {
    return absl::DataLossError(cat(nothing_left, hint_at_abandoned(directory, candidates),
                                   ". Move them away to start afresh"));
  }
  // A first save that is cut short can leave one such checkpoint, but not two.
  if (indexless.size() > 1) {
    return absl::DataLossError(cat(
        nothing_left, ": ", quote_list(indexless),
        " have data but no index. Put the indexes back, or move the data away to start afresh"));
  }
  if (absl::IsDataLoss(run.state.status())) {
    return absl::DataLossError(cat(nothing_left, ". Delete the state file to start afresh"));
  }
  if (!indexless.empty()) {
    warn("starting afresh: ", directory.path_of(indexless[0]),
         " has data but no index, as if its save never finished");
  } else if (is_folder_of_a_run(directory, run, stem)) {
    warn("starting afresh beside the run in ", directory.path_of(stem),
         ", because a Saver takes a prefix and not a folder. To resume that run, add the name "
         "that its checkpoints start with, as in ",
         join_path(directory.path_of(stem), "model.ckpt"));
  } else if (!candidates.foreign.empty()) {
    warn("starting afresh: ", directory.path, " has nothing of the prefix ", quote(stem), ", only ",
         quote_list(candidates.foreign, 3));
  }
  return absl::OkStatus();
}

std::vector<std::string> data_without_index(const Run& run, const std::string& stem) {
  std::set<std::string> names;
  HashSet<std::string> accounted_for = run.known_names();
  for (const std::string& name : run.files) {
    const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    if (!file || !has_stem(file->prefix, stem)) continue;
    if (file->kind == CheckpointFile::kShard) names.insert(file->prefix);
    if (file->kind == CheckpointFile::kIndex) accounted_for.insert(file->prefix);
  }
  for (const std::string& name : accounted_for) names.erase(name);
  return {names.begin(), names.end()};
}

}  // namespace tfckpt::internal
