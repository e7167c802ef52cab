// The calls of history.h that only read.

#include "tfckpt/history.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/erase.h"
#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "locate/find_latest.h"
#include "locate/latest.h"
#include "locate/run.h"
#include "store/checkpoint_info.h"
#include "store/finite.h"
#include "store/retention.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::CheckpointRecord;
using internal::Run;
using internal::RunDirectory;

constexpr int kReadAttempts = 8;

void warn_of_damaged_files(const Run& run) {
  if (absl::IsDataLoss(run.state.status())) internal::warn(run.state.status().message());
  if (!run.ledger_status.ok()) internal::warn(run.ledger_status.message());
}

// Loads the run, and returns `look(run, found_missing)`. Starts again if a trainer commits during
// the loading, or if `look` sets `found_missing` and a trainer may have pruned what it missed.
template <typename Result, typename Look>
absl::StatusOr<Result> look_beside_trainer(const RunDirectory& place, const Look& look) {
  for (int attempt = 1;; ++attempt) {
    TFCKPT_ASSIGN_OR_RETURN(const Run run, internal::load_run(place));
    const auto is_stale = [&] {
      return attempt < kReadAttempts && internal::has_moved_on(place, run);
    };
    if (is_stale()) continue;
    bool found_missing = false;
    absl::StatusOr<Result> result = look(run, found_missing);
    if (found_missing && is_stale()) continue;
    warn_of_damaged_files(run);
    return internal::printable_status(std::move(result));
  }
}

// Takes out those that did not open because a trainer was deleting them. An unchanged state file
// does not rule that out, since deleting comes after the commit.
absl::Status drop_pruned(const RunDirectory& place, std::vector<CheckpointInfo>& infos) {
  TFCKPT_ASSIGN_OR_RETURN(const Run now, internal::load_run(place));
  TFCKPT_ASSIGN_OR_RETURN(const internal::Scan scan, internal::scan_run(place, now));
  std::set<std::string> names;
  for (internal::TimelineEntry& entry : internal::timeline_of(now, scan)) {
    names.insert(std::move(entry.name));
  }
  internal::erase_where(infos, [&](const CheckpointInfo& info) {
    return !info.status.ok() && names.count(info.prefix) == 0;
  });
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<CheckpointInfo>> list_checkpoints(PathView directory,
                                                             const DirectoryOptions& options) try {
  TFCKPT_ASSIGN_OR_RETURN(const RunDirectory place, RunDirectory::at(options.file_system, directory,
                                                                     options.latest_filename));
  using Infos = std::vector<CheckpointInfo>;
  return look_beside_trainer<Infos>(
      place, [&](const Run& run, bool& found_missing) -> absl::StatusOr<Infos> {
        TFCKPT_ASSIGN_OR_RETURN(const internal::Scan scan, internal::scan_run(place, run));
        TFCKPT_ASSIGN_OR_RETURN(Infos infos, internal::describe_checkpoints(
                                                 place, run, internal::timeline_of(run, scan)));
        found_missing = std::any_of(infos.begin(), infos.end(),
                                    [](const CheckpointInfo& info) { return !info.status.ok(); });
        if (found_missing) TFCKPT_RETURN_IF_ERROR(drop_pruned(place, infos));
        for (CheckpointInfo& info : infos)
          info.prefix = internal::join_path(directory, info.prefix);
        return infos;
      });
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::string> best_checkpoint(PathView directory, std::string_view metric, Best best,
                                            const DirectoryOptions& options) try {
  TFCKPT_ASSIGN_OR_RETURN(const RunDirectory place, RunDirectory::at(options.file_system, directory,
                                                                     options.latest_filename));
  std::vector<absl::Status> passed_over;
  auto prefix = look_beside_trainer<std::string>(
      place, [&](const Run& run, bool& found_missing) -> absl::StatusOr<std::string> {
        passed_over.clear();
        std::vector<const CheckpointRecord*> records;
        std::set<std::string> metrics;
        for (const CheckpointRecord& record : run.inventory.records) {
          if (!record.abandoned) records.push_back(&record);
          for (const auto& [name, value] : record.metrics) metrics.insert(name);
        }

        for (const size_t position : internal::rank_by_metric(records, std::string(metric), best)) {
          const std::string& name = records[position]->name;
          const absl::Status status = internal::check_files(*place.fs, place.path_of(name));
          if (status.ok()) return internal::join_path(directory, name);
          found_missing = true;
          if (!internal::is_damage(status)) return status;
          passed_over.push_back(status);
        }
        found_missing = true;
        return absl::NotFoundError(internal::cat(
            "no complete checkpoint in ", place.path, " has a number for the metric ",
            internal::quote(metric), "; ",
            metrics.empty()
                ? "none was saved with SaveOptions::metrics"
                : "the metrics are " + internal::quote_list({metrics.begin(), metrics.end()})));
      });
  for (const absl::Status& status : passed_over) {
    internal::warn("passing over a damaged checkpoint: ", status.message());
  }
  return prefix;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::string> last_finite_checkpoint(PathView directory,
                                                   const DirectoryOptions& options) try {
  TFCKPT_ASSIGN_OR_RETURN(const RunDirectory place, RunDirectory::at(options.file_system, directory,
                                                                     options.latest_filename));
  return look_beside_trainer<std::string>(
      place, [&](const Run& run, bool& found_missing) -> absl::StatusOr<std::string> {
        TFCKPT_ASSIGN_OR_RETURN(const internal::Scan scan, internal::scan_run(place, run));
        const absl::StatusOr<std::string> name =
            internal::find_last_finite(place, internal::order_candidates(run, scan).names);
        found_missing = !name.ok();
        TFCKPT_RETURN_IF_ERROR(name.status());
        return internal::join_path(directory, *name);
      });
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
