// The calls of history.h that only read.

#include "tfckpt/history.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "locate/find.h"
#include "store/retention.h"
#include "store/run.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::CheckpointRecord;
using internal::Run;
using internal::RunDirectory;

// Whether a trainer has committed since `run` was read, and may have pruned what it names.
bool has_moved_on(const RunDirectory& directory, const Run& run) {
  const auto state = internal::read_state(*directory.fs, directory.path, directory.latest_filename);
  return state.ok() && state->model_checkpoint_path != run.latest;
}

constexpr int kReadAttempts = 8;

// The state file and the ledger are read one after the other, and agree only if no commit came
// between.
absl::StatusOr<Run> load_to_read(const RunDirectory& directory) {
  TFCKPT_ASSIGN_OR_RETURN(Run run, internal::load_run(directory));
  for (int attempt = 1; attempt < kReadAttempts && has_moved_on(directory, run); ++attempt) {
    TFCKPT_ASSIGN_OR_RETURN(run, internal::load_run(directory));
  }
  if (absl::IsDataLoss(run.state_status)) internal::warn(run.state_status.message());
  if (!run.ledger_status.ok()) internal::warn(run.ledger_status.message());
  return run;
}

// The records in commit order, with those that only the disk knows placed by their numbers.
absl::StatusOr<std::vector<CheckpointRecord>> all_records(const RunDirectory& directory,
                                                          const Run& run) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> on_disk,
                          internal::scan_checkpoints(*directory.fs, directory.path, run.files));
  absl::flat_hash_set<std::string> known(run.book.doomed.begin(), run.book.doomed.end());
  for (const CheckpointRecord& record : run.book.records) known.insert(record.name);

  const auto number = [](const std::string& name) { return internal::split_number(name).number; };
  std::vector<CheckpointRecord> records;
  auto next = run.book.records.begin();
  for (const std::string& name : on_disk) {
    if (known.contains(name)) continue;
    while (next != run.book.records.end() && number(next->name) <= number(name)) {
      records.push_back(*next++);
    }
    records.push_back(internal::new_record(directory, name));
  }
  records.insert(records.end(), next, run.book.records.end());
  return records;
}

CheckpointInfo describe_checkpoint(const RunDirectory& directory, const CheckpointRecord& record) {
  CheckpointInfo info;
  info.step = record.step ? record.step : internal::split_number(record.name).number;
  info.timestamp = record.timestamp;
  info.metrics = record.metrics;
  info.pinned = record.pinned;
  const auto opened = internal::open_checkpoint(*directory.fs, directory.path_of(record.name));
  info.status = opened.ok() ? (*opened)->check_complete() : opened.status();
  if (!opened.ok()) return info;
  for (const internal::StoredFile& file : (*opened)->files()) info.bytes += file.size;
  if (!record.step) info.step = (*opened)->step().value_or(info.step);
  return info;
}

}  // namespace

absl::StatusOr<std::vector<CheckpointInfo>> list_checkpoints(PathView directory,
                                                             const DirectoryOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(const RunDirectory place, RunDirectory::at(options.file_system, directory,
                                                                     options.latest_filename));
  for (int attempt = 1;; ++attempt) {
    TFCKPT_ASSIGN_OR_RETURN(const Run run, load_to_read(place));
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<CheckpointRecord> records, all_records(place, run));
    std::vector<CheckpointInfo> infos;
    bool all_whole = true;
    for (const CheckpointRecord& record : records) {
      CheckpointInfo& info = infos.emplace_back(describe_checkpoint(place, record));
      info.prefix = internal::join_path(directory, record.name);
      info.listed = record.listed && run.state_status.ok();
      info.latest = record.name == run.latest;
      all_whole &= info.status.ok();
    }
    if (all_whole || attempt == kReadAttempts || !has_moved_on(place, run)) return infos;
  }
}

absl::StatusOr<std::string> best_checkpoint(PathView directory, std::string_view metric, Best best,
                                            const DirectoryOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(const RunDirectory place, RunDirectory::at(options.file_system, directory,
                                                                     options.latest_filename));
  for (int attempt = 1;; ++attempt) {
    TFCKPT_ASSIGN_OR_RETURN(const Run run, load_to_read(place));
    std::vector<const CheckpointRecord*> records;
    std::set<std::string> metrics;
    for (const CheckpointRecord& record : run.book.records) {
      if (!record.abandoned) records.push_back(&record);
      for (const auto& [name, value] : record.metrics) metrics.insert(name);
    }

    bool stale = false;
    for (const size_t position : internal::rank_by_metric(records, std::string(metric), best)) {
      const std::string& name = records[position]->name;
      const absl::Status status = internal::check_files(*place.fs, place.path_of(name));
      if (status.ok()) return internal::join_path(directory, name);
      stale = attempt < kReadAttempts && has_moved_on(place, run);
      if (stale) break;
      if (!internal::is_damage(status)) return status;
      internal::warn("passing over a damaged checkpoint: ", status.message());
    }
    if (stale || (attempt < kReadAttempts && has_moved_on(place, run))) continue;
    return absl::NotFoundError(internal::cat(
        "no complete checkpoint in ", place.path, " has a number for the metric ",
        internal::quote(metric), "; ",
        metrics.empty()
            ? "none was saved with SaveOptions::metrics"
            : "the metrics are " + internal::quote_list({metrics.begin(), metrics.end()})));
  }
}

}  // namespace tfckpt
