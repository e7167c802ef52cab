#include "store/resume.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "locate/find.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// What the directory holds, apart from the ledger's doomed checkpoints. Highest step first.
struct Survey {
  std::vector<std::string> own;
  std::vector<std::string> foreign;
  // Of the run's stem, with data files but no index.
  std::vector<std::string> headless;
};

absl::StatusOr<Survey> survey(const RunDirectory& directory, const Run& run,
                              const std::string& stem) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                          scan_checkpoints(*directory.fs, directory.path, run.files));
  absl::flat_hash_set<std::string> seen(run.book.doomed.begin(), run.book.doomed.end());
  Survey found;
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    if (seen.insert(*name).second)
      (has_stem(*name, stem) ? found.own : found.foreign).push_back(*name);
  }
  for (const std::string& name : run.files) {
    const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    if (file && file->kind == CheckpointFile::kShard && has_stem(file->prefix, stem) &&
        seen.insert(file->prefix).second) {
      found.headless.push_back(file->prefix);
    }
  }
  return found;
}

absl::Status names_another_prefix(const RunDirectory& directory, const Run& run,
                                  const std::string& stem) {
  return absl::FailedPreconditionError(cat(
      directory.state_path(), " names ", quote(run.latest), ", whose prefix is ",
      quote(split_number(base_name(run.latest)).stem), ", and nothing of the prefix ", quote(stem),
      ". To resume that run, use its prefix. To start another beside it, set "
      "SaverOptions::latest_filename, and SaverOptions::init_from to begin from its values"));
}

absl::StatusOr<ResumePlan> plan_from_state(const RunDirectory& directory, const Run& run,
                                           const std::string& stem, const Survey& on_disk) {
  ResumePlan plan;
  absl::flat_hash_set<std::string> considered;
  const auto consider = [&](const std::string& name) {
    if (considered.insert(name).second) plan.candidates.push_back(name);
  };
  const auto is_own = [&](const std::string& name) { return has_stem(base_name(name), stem); };
  const std::vector<CheckpointRecord>& records = run.book.records;
  if (std::none_of(records.begin(), records.end(),
                   [&](const auto& record) { return record.listed && is_own(record.name); })) {
    return names_another_prefix(directory, run, stem);
  }

  // Another Saver's commit says nothing about this run; a person's edit does.
  if (!is_own(run.latest) && run.latest == run.book.head) {
    plan.warnings.push_back(cat(directory.state_path(), " was last written for ", quote(run.latest),
                                "; resuming the prefix ", quote(stem),
                                " from its own entries. Give each run its own latest_filename"));
  } else {
    consider(run.latest);
  }
  for (auto record = records.rbegin(); record != records.rend(); ++record) {
    if (record->abandoned) considered.insert(record->name);
    if (record->listed && is_own(record->name)) consider(record->name);
  }
  // Unlisted ones come last, and of those the ones that the state file has not reached.
  const std::optional<int64_t> reached = split_number(base_name(run.latest)).number;
  for (const std::string& name : on_disk.own) {
    if (split_number(name).number <= reached) consider(name);
  }
  for (const std::string& name : on_disk.own) consider(name);
  return plan;
}

absl::StatusOr<ResumePlan> plan_from_disk(const RunDirectory& directory, const Run& run,
                                          const std::string& stem, const Survey& on_disk) {
  ResumePlan plan;
  plan.candidates = on_disk.own;
  // A lone data file that no record knows is what a first save leaves if it is cut short.
  const bool may_be_first_save = on_disk.own.empty() && on_disk.headless.size() == 1;
  for (const std::string& name : on_disk.headless) {
    if (run.find(name) != nullptr || !may_be_first_save) plan.candidates.push_back(name);
  }
  std::stable_sort(
      plan.candidates.begin(), plan.candidates.end(),
      [](const auto& a, const auto& b) { return split_number(a).number > split_number(b).number; });

  const bool garbled = absl::IsDataLoss(run.state_status);
  if (!plan.candidates.empty()) {
    plan.warnings.push_back(cat(garbled ? run.state_status.message()
                                        : cat("there is no state file ", directory.state_path()),
                                "; taking the highest complete step on disk"));
  } else if (garbled) {
    return absl::DataLossError(cat(run.state_status.message(), ", and there is no checkpoint of ",
                                   directory.path_of(stem),
                                   " to fall back on. Delete the state file to start afresh"));
  } else if (may_be_first_save) {
    plan.warnings.push_back(cat("starting afresh: ", directory.path_of(on_disk.headless[0]),
                                " has data but no index, as if its save never finished"));
  } else if (!on_disk.foreign.empty()) {
    plan.warnings.push_back(cat("starting afresh: ", directory.path, " has nothing of the prefix ",
                                quote(stem), ", only ", quote_list(on_disk.foreign, 3)));
  }
  return plan;
}

}  // namespace

absl::StatusOr<ResumePlan> plan_resume(const RunDirectory& directory, const Run& run,
                                       const std::string& stem) {
  TFCKPT_ASSIGN_OR_RETURN(const Survey on_disk, survey(directory, run, stem));
  return run.state_status.ok() ? plan_from_state(directory, run, stem, on_disk)
                               : plan_from_disk(directory, run, stem, on_disk);
}

}  // namespace tfckpt::internal
