// Applies retention to a run from outside, without a save.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/erase.h"
#include "base/hash_table.h"
#include "base/out_of_memory.h"
#include "base/parallel.h"
#include "base/statuses.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/find_latest.h"
#include "locate/latest.h"
#include "locate/run.h"
#include "os/file_access.h"
#include "store/checkpoint_info.h"
#include "store/commit_plan.h"
#include "store/committer.h"
#include "store/finite.h"
#include "store/footprint.h"
#include "store/health.h"
#include "store/retention.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace internal {
namespace {

RetentionPolicy policy_to_prune_by(const PruneOptions& options) {
  return {options.max_to_keep, options.keep_checkpoint_every_n_hours,
          options.keep_checkpoint_every_n_steps, options.keep_best};
}

// Without these two options, a damaged ledger keeps everything.
absl::Status check_pins_are_known(const Run& run, const PruneOptions& options) {
  if (run.ledger_status.ok() || (!options.forget_rules && !options.left_behind))
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      cat(run.ledger_status.message(),
          ", so any checkpoint may be pinned. Delete that file, and "
          "pin again those that you want to keep"));
}

// Nothing may be deleted unless the run has a checkpoint to go on from.
absl::Status check_latest_is_whole(const RunDirectory& view, const Run& run) {
  absl::Status whole = run.state.status();
  if (whole.ok()) whole = check_files(*view.fs, view.path_of(run.latest));
  if (!is_damage(whole)) return whole;
  return absl::FailedPreconditionError(
      cat(whole.message(), "; `tfckpt repair` makes the state file name a complete checkpoint"));
}

absl::Status verify_checksums(FileSystem& fs, const std::string& prefix) {
  TFCKPT_ASSIGN_OR_RETURN(const auto checkpoint, open_checkpoint(fs, prefix));
  std::vector<ReadTarget> targets;
  for (size_t tensor = 0; tensor < checkpoint->tensor_count(); ++tensor) {
    if (!absl::IsUnimplemented(checkpoint->readable(tensor))) targets.push_back({tensor});
  }
  return checkpoint->read(targets, {});
}

// A Saver prunes in favour of what it has just written. Here the checkpoints that the run would go
// on from may be weeks old, so they are read in full. Those in `verified` are not read again: since
// an earlier attempt read them, they have either stayed as they were or just been written.
absl::Status check_run_can_go_on(const RunDirectory& view, const std::string& latest,
                                 const Inventory& after, HashSet<std::string>& verified) {
  std::vector<std::string> names = {latest};
  for (const CheckpointRecord& record : after.records) {
    if (std::count(record.best_for.begin(), record.best_for.end(), kLastFinite) != 0)
      names.push_back(record.name);
  }
  absl::Status sound;
  for (const std::string& name : names) {
    if (verified.contains(name)) continue;
    sound = verify_checksums(*view.fs, view.path_of(name));
    if (!sound.ok()) break;
    verified.insert(name);
  }
  if (!is_damage(sound)) return sound;
  return absl::FailedPreconditionError(
      cat(sound.message(),
          "; the run needs that checkpoint to go on. Find a sound one with `tfckpt verify --all`, "
          "and `tfckpt rewind` to it first"));
}

// A misspelt metric would have the rule keep nothing.
absl::Status check_metrics_exist(const Run& run, const PruneOptions& options) {
  const std::vector<CheckpointRecord>& records = run.inventory.records;
  for (const KeepBest& rule : options.keep_best) {
    const auto has_it = [&](const auto& record) { return record.metrics.count(rule.metric) != 0; };
    if (std::any_of(records.begin(), records.end(), has_it)) continue;
    return absl::NotFoundError(cat("no checkpoint has the metric ", quote(rule.metric),
                                   "; `tfckpt history` shows those that there are"));
  }
  return absl::OkStatus();
}

// The records for retention to decide over. With `forget_rules` all start as recent and no more.
std::vector<CheckpointRecord> records_to_prune(const RunDirectory& view, const Run& run,
                                               const std::vector<TimelineEntry>& timeline,
                                               const PruneOptions& options) {
  const NumberedName latest = split_number(run.latest);
  // What has no record here may have one there.
  const bool has_other_run = std::any_of(run.files.begin(), run.files.end(), [&](const auto& file) {
    const std::string_view state = state_file_of_ledger(file);
    return !state.empty() && state != view.latest_filename;
  });
  std::vector<CheckpointRecord> records;
  for (const TimelineEntry& entry : timeline) {
    const bool starts_anew = options.forget_rules && has_stem(entry.name, latest.stem);
    const std::optional<int64_t> number = split_number(entry.name).number;
    if (entry.record != nullptr) {
      if (run.present.contains(entry.name)) records.push_back(*entry.record);
    } else if (starts_anew && !has_other_run && number && number < latest.number) {
      records.push_back(new_record(view, entry.name));
    }
    if (!starts_anew || records.empty() || records.back().name != entry.name) continue;
    CheckpointRecord& record = records.back();
    record.listed = !record.abandoned;
    record.permanent = false;
    record.permanent_by.clear();
    erase_where(record.best_for, [](const std::string& mark) { return mark != kBeforeMoreNan; });
    record.awaits.clear();
  }
  return records;
}

Retained retain_for_prune(const RunDirectory& view, const Run& run,
                          const std::vector<TimelineEntry>& timeline, const PruneOptions& options) {
  const std::string stem = split_number(run.latest).stem;
  std::vector<CheckpointRecord> records = records_to_prune(view, run, timeline, options);
  for (CheckpointRecord& record : records) {
    // Where the ledger was lost, the index still tells whether the run is NaN.
    if (record.name != run.latest || record.step) continue;
    const auto opened = open_checkpoint(*view.fs, view.path_of(record.name));
    if (!opened.ok()) continue;
    if (const auto& mark = (*opened)->notes().nan) record.nan_since = mark->since;
  }
  std::vector<std::string> left_behind;
  erase_where(records, [&](const CheckpointRecord& record) {
    if (!options.left_behind || !record.abandoned || record.pinned || !has_stem(record.name, stem))
      return false;
    if (!may_delete_left_behind(view, run, record.name)) return false;
    left_behind.push_back(record.name);
    return true;
  });
  RetentionPolicy policy = policy_to_prune_by(options);
  for (KeepBest& rule : policy.keep_best) {
    // Ranking anew for fewer would release what the same rule has kept so far.
    rule.count = std::max(rule.count, count_kept_by(rule, records));
  }
  Retained retained = HealthCache(/*thorough=*/true)
                          .retain_complete(view, policy, run.latest, std::move(records),
                                           options.forget_rules ? 0 : run.last_preserved);
  if (retained.last_preserved == 0) retained.last_preserved = run.last_preserved;
  retained.to_delete.insert(retained.to_delete.end(), left_behind.begin(), left_behind.end());
  return retained;
}

// The checkpoint that a file of the directory is a part of, if any. It may be a V1 file by itself.
std::string checkpoint_of_file(const std::string& file) {
  const std::optional<CheckpointFile> parsed = parse_checkpoint_file(file);
  return parsed ? parsed->prefix : file;
}

uint64_t bytes_freed_by(const RunDirectory& view, const Run& run,
                        const HashSet<std::string>& names) {
  // A bucket has no links, so what stays there has no bearing.
  std::vector<std::string> files = run.files;
  if (view.in_bucket)
    erase_where(files, [&](const auto& file) { return !names.contains(checkpoint_of_file(file)); });
  std::vector<absl::StatusOr<FileInfo>> infos(files.size());
  parallel_for(files.size(), checkpoints_to_open_at_once(view), [&](size_t i, int /*worker*/) {
    const std::string path = view.path_of(files[i]);
    // A symbolic link neither frees the file that it leads to, nor keeps it.
    if (view.fs != posix_file_system() || !os::is_symbolic_link(path))
      infos[i] = view.fs->stat(path);
    return absl::OkStatus();
  }).IgnoreError();

  Footprint going;
  Footprint staying;
  for (size_t i = 0; i < files.size(); ++i) {
    if (infos[i].ok() && !infos[i]->is_directory)
      (names.contains(checkpoint_of_file(files[i])) ? going : staying).add(*infos[i]);
  }
  return going.freed_beside(staying);
}

absl::StatusOr<PruneReport> report_on(const RunDirectory& view, const Run& run,
                                      const std::vector<TimelineEntry>& timeline,
                                      const Inventory& after) {
  HashMap<std::string, const CheckpointRecord*> kept;
  for (const CheckpointRecord& record : after.records) kept.emplace(record.name, &record);
  const HashSet<std::string> deleted(after.to_delete.begin(), after.to_delete.end());
  std::vector<TimelineEntry> staying;
  std::vector<TimelineEntry> going;
  for (TimelineEntry entry : timeline) {
    if (const auto found = kept.find(entry.name); found != kept.end()) {
      entry.record = found->second;
    } else if (!run.present.contains(entry.name)) {
      continue;
    }
    (deleted.contains(entry.name) ? going : staying).push_back(std::move(entry));
  }
  PruneReport report;
  TFCKPT_ASSIGN_OR_RETURN(report.kept, describe_checkpoints(view, run, staying));
  TFCKPT_ASSIGN_OR_RETURN(report.deleted, describe_checkpoints(view, run, going));
  for (CheckpointInfo& info : report.deleted) info.kept_because.clear();
  if (!report.deleted.empty()) report.freed_bytes = bytes_freed_by(view, run, deleted);
  return report;
}

bool have_same_reasons(const Inventory& a, const Inventory& b) {
  return std::equal(a.records.begin(), a.records.end(), b.records.begin(), b.records.end(),
                    [](const CheckpointRecord& one, const CheckpointRecord& other) {
                      return reasons_to_keep(one, false) == reasons_to_keep(other, false);
                    });
}

// Without a committer it only reports. The report's prefixes are base names.
absl::StatusOr<PruneReport> prune_once(const RunDirectory& view, Run run,
                                       const PruneOptions& options, Committer* committer,
                                       HashSet<std::string>& verified) {
  TFCKPT_RETURN_IF_ERROR(check_latest_is_whole(view, run));
  TFCKPT_RETURN_IF_ERROR(check_pins_are_known(run, options));
  TFCKPT_RETURN_IF_ERROR(check_metrics_exist(run, options));
  const std::string stem = split_number(run.latest).stem;
  erase_where(run.inventory.to_delete,
              [&](const std::string& name) { return !has_stem(name, stem); });
  TFCKPT_ASSIGN_OR_RETURN(const Scan scan, scan_run(view, run));
  const std::vector<TimelineEntry> timeline = timeline_of(run, scan);
  Retained retained = retain_for_prune(view, run, timeline, options);
  Change change = change_to(run, run.latest, retained);
  TFCKPT_ASSIGN_OR_RETURN(PruneReport report, report_on(view, run, timeline, change.inventory));
  // What a killed prune has left to delete goes too. With nothing to delete, the rules may still
  // have kept one for good, but that is no reason to write over a damaged ledger.
  const bool has_work =
      !change.inventory.to_delete.empty() ||
      (run.ledger_status.ok() && !have_same_reasons(run.inventory, change.inventory));
  if (committer == nullptr || !has_work) return report;
  if (!report.deleted.empty())
    TFCKPT_RETURN_IF_ERROR(check_run_can_go_on(view, run.latest, change.inventory, verified));

  if (options.forget_rules) change.inventory.best_counts = best_counts_of(options.keep_best);
  if (!run.inventory.lineage.stretches.empty()) {
    std::vector<std::string>& pruned = change.inventory.pruned = run.inventory.pruned;
    pruned.insert(pruned.end(), retained.to_delete.begin(), retained.to_delete.end());
  }
  TFCKPT_RETURN_IF_ERROR(
      committer->commit(run, plan_commit(view, run, std::move(change)), nullptr));
  return report;
}

// A commit only warns of what it could not delete.
absl::Status check_deleted(const RunDirectory& place, const PruneReport& report,
                           const absl::Status& cause) {
  if (report.deleted.empty()) return absl::OkStatus();
  HashSet<std::string> deleted;
  for (const CheckpointInfo& info : report.deleted) deleted.insert(info.prefix);
  TFCKPT_ASSIGN_OR_RETURN(const Run run, load_run(place));
  for (const std::string& file : run.files) {
    const std::string name = checkpoint_of_file(file);
    // One that has a record has been saved again meanwhile.
    if (!deleted.contains(name) || run.find(name) != nullptr) continue;
    return annotate(cause.ok() ? absl::UnavailableError("it could not be deleted") : cause,
                    cat(place.path_of(file), " is given up, but left to the next save or prune"));
  }
  return absl::OkStatus();
}

absl::StatusOr<PruneReport> prune(const RunDirectory& place, const PruneOptions& options) {
  if (const std::string fault = policy_fault(policy_to_prune_by(options)); !fault.empty())
    return absl::InvalidArgumentError(cat("PruneOptions::", fault));
  TFCKPT_ASSIGN_OR_RETURN(Run first, load_run_to_change(place));
  if (is_elsewhere(first.latest)) {
    return absl::FailedPreconditionError(
        cat("its latest checkpoint, ", quote(first.latest), ", is in another directory"));
  }
  HashSet<std::string> verified;
  // Only a run gets lock files.
  if (options.dry_run || !first.state.ok())
    return prune_once(place, std::move(first), options, nullptr, verified);

  const std::string stem = split_number(first.latest).stem;
  const std::unique_ptr<Committer> committer = committer_for(place);
  TFCKPT_RETURN_IF_ERROR(committer->take_ownership(stem));
  PruneReport report;
  TFCKPT_RETURN_IF_ERROR(retry_if_changed([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(Run run, committer->load());
    if (run.state.ok() && !has_stem(run.latest, stem)) return run_has_changed(place);
    TFCKPT_ASSIGN_OR_RETURN(
        report, prune_once(committer->view(), std::move(run), options, committer.get(), verified));
    return absl::OkStatus();
  }));
  committer->finish_deleting();
  TFCKPT_RETURN_IF_ERROR(check_deleted(place, report, committer->tidying_error()));
  return report;
}

}  // namespace
}  // namespace internal

absl::StatusOr<PruneReport> prune_checkpoints(PathView directory, const PruneOptions& options) try {
  TFCKPT_ASSIGN_OR_RETURN(
      const auto place,
      internal::RunDirectory::at(options.file_system, directory, options.latest_filename));
  absl::StatusOr<PruneReport> report = internal::prune(place, options);
  TFCKPT_RETURN_IF_ERROR(internal::printable_status(
      internal::annotate(report.status(), internal::cat("cannot prune ", place.path))));
  for (std::vector<CheckpointInfo>* infos : {&report->deleted, &report->kept}) {
    for (CheckpointInfo& info : *infos) info.prefix = internal::join_path(directory, info.prefix);
  }
  return report;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
