// Rebuilds a state file from the checkpoints on disk.

#include <algorithm>
#include <utility>

#include "base/erase.h"
#include "base/hash_table.h"
#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "locate/find_latest.h"
#include "locate/latest.h"
#include "locate/name_order.h"
#include "locate/run.h"
#include "store/committer.h"
#include "store/lineage.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

// Keeps those of `names` whose files are all there, in their order.
absl::StatusOr<std::vector<std::string>> complete_ones(const RunDirectory& place,
                                                       const std::vector<std::string>& names) {
  std::vector<std::string> complete;
  for (const std::string& name : names) {
    const absl::Status status = check_files(*place.fs, place.path_of(name));
    if (status.ok()) complete.push_back(name);
    if (!status.ok() && !is_damage(status)) return status;
  }
  return complete;
}

// The run's records, and new ones for the `found` checkpoints that have none. Retention had no
// claim on those before, so they are kept for good.
std::vector<CheckpointRecord> records_with_found(const RunDirectory& place, const Run& run,
                                                 const Scan& scan,
                                                 const std::vector<std::string>& found) {
  const HashSet<std::string> wanted(found.begin(), found.end());
  std::vector<CheckpointRecord> records;
  for (const TimelineEntry& entry : timeline_of(run, scan)) {
    if (entry.record != nullptr) {
      records.push_back(*entry.record);
    } else if (wanted.contains(entry.name)) {
      CheckpointRecord& record = records.emplace_back(new_record(place, entry.name));
      record.listed = record.permanent = true;
    }
  }
  return records;
}

// Gives the name of the latest checkpoint.
absl::StatusOr<std::string> repair_once(Committer& committer) {
  const RunDirectory& place = committer.view();
  TFCKPT_ASSIGN_OR_RETURN(const Run run, committer.load());
  std::vector<std::string> listed;
  for (const CheckpointRecord& record : run.inventory.records) {
    if (record.listed) listed.push_back(record.name);
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> complete, complete_ones(place, listed));
  const HashSet<std::string> sound(complete.begin(), complete.end());
  if (run.state.ok() && complete == listed && sound.contains(run.latest)) return run.latest;

  TFCKPT_ASSIGN_OR_RETURN(const Scan scan, scan_run(place, run));
  const Candidates candidates = order_candidates(run, scan);
  TFCKPT_ASSIGN_OR_RETURN(std::vector<std::string> found, complete_ones(place, candidates.names));
  if (found.empty()) {
    TFCKPT_RETURN_IF_ERROR(refuse_tie(place, run, candidates));
    return absl::NotFoundError(cat(place.path, " has no complete checkpoint to list",
                                   hint_at_abandoned(place, candidates)));
  }
  const std::string latest = found.front();
  // A state file that still lists something usable keeps its list. Otherwise it gets all that are
  // of the same model as the latest.
  const bool keeps_list = run.state.ok() && sound.contains(latest);
  erase_where(found,
              [&](const std::string& name) { return keeps_list || !is_same_model(name, latest); });

  Change change;
  change.inventory.records = records_with_found(place, run, scan, found);
  const HashSet<std::string> was_listed(listed.begin(), listed.end());
  for (CheckpointRecord& record : change.inventory.records) {
    if (was_listed.contains(record.name) && !sound.contains(record.name)) abandon(record);
  }
  rewind_inventory(change.inventory, latest);
  change.inventory.latest = latest;
  change.inventory.lineage = run.inventory.lineage;
  change.inventory.best_counts = run.inventory.best_counts;
  change.inventory.pruned = run.inventory.pruned;
  // An edit of the state file is a rewind, of which nothing else would tell after this commit.
  if (run.state.ok() && run.latest != run.inventory.latest &&
      !run.inventory.lineage.stretches.empty()) {
    begin_stretch(change.inventory.lineage, split_number(latest).number.value_or(-1), true);
  }
  change.last_preserved =
      run.last_preserved != 0 ? run.last_preserved : new_record(place, latest).timestamp - 1;
  TFCKPT_RETURN_IF_ERROR(
      committer.commit(run, plan_commit(place, run, std::move(change)), nullptr));
  return latest;
}

absl::StatusOr<std::string> repair(const RunDirectory& place) {
  const std::unique_ptr<Committer> committer = committer_for(place);
  TFCKPT_RETURN_IF_ERROR(committer->take_ownership(""));
  absl::StatusOr<std::string> latest;
  TFCKPT_RETURN_IF_ERROR(
      retry_if_changed([&] { return (latest = repair_once(*committer)).status(); }));
  return latest;
}

}  // namespace
}  // namespace internal

absl::StatusOr<std::string> repair_checkpoint_state(PathView directory,
                                                    const DirectoryOptions& options) try {
  TFCKPT_ASSIGN_OR_RETURN(
      const auto place,
      internal::RunDirectory::at(options.file_system, directory, options.latest_filename));
  TFCKPT_ASSIGN_OR_RETURN(const std::string latest,
                          internal::printable_status(internal::repair(place)));
  return internal::join_path(directory, latest);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
