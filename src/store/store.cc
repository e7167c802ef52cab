#include "store/store.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "base/erase.h"
#include "base/hash_table.h"
#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/find_latest.h"
#include "locate/resolve_prefix.h"
#include "locate/spelling.h"
#include "os/file_system.h"
#include "store/annotations.h"
#include "store/fresh_start.h"
#include "store/lineage.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

Store::Store(RunDirectory directory, std::string stem, StoreOptions options)
    : directory_(std::move(directory)),
      stem_(std::move(stem)),
      options_(std::move(options)),
      committer_(committer_for(directory_, Role::kSaver)),
      view_(committer_->view()),
      opened_at_(options_.now()),
      lineage_(options_.has_mirror) {}

absl::StatusOr<std::unique_ptr<Store>> Store::open(RunDirectory directory, std::string stem,
                                                   StoreOptions options) {
  std::unique_ptr<Store> store(
      new Store(std::move(directory), std::move(stem), std::move(options)));
  TFCKPT_RETURN_IF_ERROR(store->take_ownership());
  if (store->committer_->exclusion() == Exclusion::kNone) {
    warn(store->directory_.path,
         " has no file locks, so nothing stops a second job from saving there too");
  }
  return store;
}

absl::Status Store::take_ownership() {
  TFCKPT_RETURN_IF_ERROR(make_directories(*directory_.fs, directory_.path));
  return committer_->take_ownership(stem_);
}

absl::Status Store::check_still_ours(const Run& run) {
  if (run.latest.empty()) return absl::OkStatus();
  // A job that was started in the directory's place may have ended again, and left its run there.
  if (directory_replaced_ && position_ && position_->name != run.latest) {
    return absl::FailedPreconditionError(
        cat(directory_.path, " was replaced during the run, and now holds another whose newest is ",
            quote(run.latest), ". Move that away, or call restore_latest() to go on from it"));
  }
  if (expected_latest_.contains(run.latest)) return absl::OkStatus();
  // Only tfckpt writes the ledger, so where that agrees with the state file, it was no edit.
  if (run.latest == run.inventory.latest && committer_->exclusion() != Exclusion::kCertain) {
    return absl::FailedPreconditionError(
        cat("another job has saved ", directory_.path_of(run.latest),
            " since this one last looked; the locks did not keep it out, as on many mounts they "
            "hold for one machine only. Stop one of the jobs or give it a directory of its own, or "
            "call restore_latest() to go on from that checkpoint"));
  }
  warn("a person or another program has made ", directory_.state_path(), " name ",
       quote(run.latest), " during the run; this save will replace that");
  expected_latest_.insert(run.latest);
  return absl::OkStatus();
}

absl::Status Store::check_may_save(const Run& run, const std::string& name) {
  TFCKPT_RETURN_IF_ERROR(check_still_ours(run));
  const CheckpointRecord* existing = run.find(name);
  if (existing != nullptr && existing->pinned && name != run.latest && !damaged_.contains(name)) {
    return absl::FailedPreconditionError(cat("cannot save over ", directory_.path_of(name),
                                             ", which is pinned; unpin it or move it away"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Run> Store::load() {
  TFCKPT_ASSIGN_OR_RETURN(const bool owns, committer_->still_owns());
  if (!owns) {
    if (!std::exchange(directory_replaced_, true)) {
      warn(directory_.path, " was moved, deleted or replaced during the run; claiming it again");
    }
    TFCKPT_RETURN_IF_ERROR(take_ownership());
  }
  TFCKPT_ASSIGN_OR_RETURN(Run run, committer_->load());
  // From the first look on, the locks keep out any Saver whose prefix differs only in case.
  if (expected_latest_.empty()) {
    TFCKPT_RETURN_IF_ERROR(check_spelling(*view_.fs, view_.path, run.files, NameOf::kStem, stem_));
    // HFS+ lists an accent apart from its letter, so the run would not know its own files. The
    // lock's name shows that before there are any.
    if (!is_ascii(stem_)) {
      TFCKPT_RETURN_IF_ERROR(check_spelling(*view_.fs, view_.path, run.files, NameOf::kFile,
                                            base_name(view_.prefix_lock_path(stem_))));
    }
    expected_latest_ = {run.latest, run.inventory.latest};
  }
  if (!run.ledger_status.ok() && !std::exchange(warned_of_ledger_, true)) {
    warn(damaged_ledger_warning(run));
  }
  // Another prefix's leftovers are not this Saver's to delete.
  for (std::vector<std::string>* names : {&run.inventory.to_delete, &run.inventory.replaced}) {
    erase_where(*names, [&](const std::string& name) { return !has_stem(name, stem_); });
  }
  for (CheckpointRecord& record : run.inventory.records) {
    if (damaged_.contains(record.name)) abandon(record);
  }
  return run;
}

absl::StatusOr<Candidates> Store::own_candidates(const Run& run) const {
  TFCKPT_ASSIGN_OR_RETURN(const Scan scan, scan_run(view_, run));
  return order_candidates(run, scan, stem_);
}

absl::StatusOr<ResumeOrder> Store::resume_order() {
  damaged_.clear();
  TFCKPT_ASSIGN_OR_RETURN(const Run run, load());
  ResumeOrder order;
  order.latest_seen = {run.latest, run.inventory.latest};
  order.commits_seen = commits_;
  TFCKPT_RETURN_IF_ERROR(check_state_is_for(directory_, run, stem_));
  TFCKPT_ASSIGN_OR_RETURN(Candidates candidates, own_candidates(run));
  if (candidates.names.empty()) {
    TFCKPT_RETURN_IF_ERROR(check_fresh_start(directory_, run, candidates, stem_));
    return order;
  }
  if (!run.state.ok()) {
    warn(explain_state_file(directory_, run),
         "; going on from the latest complete checkpoint on disk",
         hint_at_abandoned(directory_, candidates));
    for (const std::string& name : data_without_index(run, stem_)) {
      warn("passing over ", directory_.path_of(name), ", which has data but no index");
    }
  } else if (candidates.names.front() != run.latest) {
    warn(directory_.state_path(), " was last written for ", quote(run.latest),
         "; resuming the prefix ", quote(stem_),
         " from its own entries. Give each run its own latest_filename");
  }
  const absl::Status tie = refuse_tie(directory_, run, candidates);
  order.advice = tie.ok() ? hint_at_abandoned(directory_, candidates) : cat("; ", tie.message());
  order.names = std::move(candidates.names);
  return order;
}

void Store::resumed(const ResumeOrder& order, std::string name, std::optional<int64_t> step,
                    const std::vector<std::string>& damaged) {
  position_ = Position{std::move(name), step, true};
  directory_replaced_ = false;
  if (order.commits_seen == commits_) expected_latest_ = order.latest_seen;
  damaged_.insert(damaged.begin(), damaged.end());
}

// Sets `position_` from the directory, for a Saver that saves without having restored.
absl::Status Store::find_newest_step() {
  TFCKPT_ASSIGN_OR_RETURN(const Run run, load());
  if (!check_state_is_for(directory_, run, stem_).ok()) {
    warn(directory_.state_path(), " names ", quote(run.latest), " as the newest, and will name ",
         quote(stem_), " instead. Give each run its own latest_filename");
    position_ = Position{};
    return absl::OkStatus();
  }
  TFCKPT_ASSIGN_OR_RETURN(Candidates candidates, own_candidates(run));
  std::vector<std::string>& names = candidates.names;
  // Those that are tied have the same step, so any of them will do.
  names.insert(names.end(), candidates.tied.begin(), candidates.tied.end());
  const auto newest = std::find_if(names.begin(), names.end(), [&](const std::string& name) {
    return is_elsewhere(name) || run.present.contains(name);
  });
  position_ = newest == names.end()
                  ? Position{}
                  : Position{*newest, stored_step(view_, *newest, run.find(*newest)), false};
  return absl::OkStatus();
}

absl::Status Store::check_step(int64_t step) {
  if (!position_) TFCKPT_RETURN_IF_ERROR(find_newest_step());
  if (!position_->step || step > *position_->step) return absl::OkStatus();
  const std::string newest = directory_.path_of(position_->name);
  if (step == *position_->step) {
    if (!position_->restored_or_saved)
      warn("saving step ", step, " again, though ", newest, " was never restored");
  } else if (options_.allow_earlier_step) {
    warn("step ", step, " is below that of ", newest, "; later checkpoints will be unlisted");
  } else {
    return absl::FailedPreconditionError(
        cat("cannot save step ", step, ": the newest checkpoint, ", newest, ", is at step ",
            *position_->step,
            ". Call restore_latest() to go on from it or rewind_to() to go back, save to another "
            "directory, or set SaverOptions::allow_earlier_step"));
  }
  return absl::OkStatus();
}

// The number of an object-based checkpoint counts saves, so a step may come to have its name.
void Store::warn_if_another_step(const Run& run, const std::string& name) const {
  const CheckpointRecord* const record = run.find(name);
  if (!run.present.contains(name) || (record != nullptr && record->abandoned)) return;
  if (stored_step(view_, name, record) == split_number(name).number) return;
  warn("saving over ", directory_.path_of(name),
       ", whose number is not its step; give the run another prefix to keep such checkpoints");
}

absl::StatusOr<PreparedSave> Store::prepare(const std::string& name, int data_files) {
  PreparedSave save;
  save.name = name;
  TFCKPT_ASSIGN_OR_RETURN(save.run, load());
  TFCKPT_RETURN_IF_ERROR(check_may_save(save.run, name));
  warn_if_another_step(save.run, name);
  TFCKPT_RETURN_IF_ERROR(committer_->clear_leftovers(save.run, stem_));

  TFCKPT_ASSIGN_OR_RETURN(save.files, committer_->name_data_files(save.run, name, data_files));
  if (position_) save.goes_on_from = position_->name;
  return save;
}

double Store::last_preserved(const Run& run) const {
  return run.last_preserved != 0 ? run.last_preserved : opened_at_ - 1;
}

Lineage Store::next_lineage(const Run& run, std::optional<int64_t> back_to) {
  const bool goes_on = !back_to && position_ && position_->name == run.inventory.latest;
  if (!back_to && position_) back_to = position_->step;
  return lineage_.next(run.inventory.lineage, goes_on, back_to.value_or(-1));
}

absl::Status Store::apply(const Run& run, Change change, WrittenCheckpoint* written) {
  prepared_copy_.reset();
  change.absolute_paths = options_.absolute_paths;
  if (written != nullptr) {
    TFCKPT_ASSIGN_OR_RETURN(const bool replaces,
                            has_checkpoint(*view_.fs, directory_.path_of(change.name)));
    change.files = replaces ? NewFiles::kReplacing : NewFiles::kFresh;
  }
  health_.forget(change.inventory.to_delete);
  const std::string latest = change.inventory.latest;
  Lineage lineage = change.inventory.lineage;
  expected_latest_.insert({latest, run.latest});
  TFCKPT_RETURN_IF_ERROR(
      committer_->commit(run, plan_commit(directory_, run, std::move(change)), written));
  expected_latest_ = {latest};
  ++commits_;
  lineage_.note_committed(std::move(lineage));
  directory_replaced_ = false;
  damaged_.clear();
  return absl::OkStatus();
}

absl::Status Store::commit_to(const Run& run, const std::string& name, const SaveFacts& facts,
                              WrittenCheckpoint& written) {
  const RetentionPolicy& policy = options_.retention;
  const bool is_own_again = position_ && position_->restored_or_saved && position_->name == name;
  std::vector<CheckpointRecord> records = records_with(view_, run, name, facts, is_own_again);
  records.back().timestamp = options_.now();
  records.back().awaits = policy.hold_until_metric;
  Retained retained =
      health_.retain_complete(view_, policy, name, std::move(records), last_preserved(run));
  if (!retained.to_delete.empty()) warn_of_absent_metric(retained.records);

  Change change = change_to(run, name, retained);
  change.name = name;
  change.inventory.best_counts = best_counts_of(policy.keep_best);
  const bool goes_back = position_ && position_->step >= facts.step;
  change.inventory.lineage =
      next_lineage(run, goes_back ? std::optional(facts.step - 1) : std::nullopt);
  TFCKPT_RETURN_IF_ERROR(apply(run, std::move(change), &written));
  position_ = Position{name, facts.step, true};
  for (const std::string& lost : retained.unevaluated) warn_of_unevaluated(lost);
  return absl::OkStatus();
}

// A rule with a misspelt metric lets the best checkpoints go. A run without any metric is no sign
// of that, since its first evaluation may still be to come.
void Store::warn_of_absent_metric(const std::vector<CheckpointRecord>& records) {
  if (warned_of_absent_metric_) return;
  for (const KeepBest& rule : options_.retention.keep_best) {
    const auto has_it = [&](const auto& record) { return record.metrics.count(rule.metric) != 0; };
    if (std::any_of(records.begin(), records.end(), has_it)) continue;
    std::set<std::string> metrics;
    for (const CheckpointRecord& record : records) {
      for (const auto& [metric, value] : record.metrics) metrics.insert(metric);
    }
    if (metrics.empty()) return;
    warned_of_absent_metric_ = true;
    warn("pruning ", directory_.path_of(stem_), " without keeping the best by ", quote(rule.metric),
         ": no checkpoint has that metric so far, only ",
         quote_list({metrics.begin(), metrics.end()}));
  }
}

// An evaluator that has died would cause a warning at every save, so they come ever more rarely.
void Store::warn_of_unevaluated(const std::string& name) {
  ++unevaluated_;
  if ((unevaluated_ & (unevaluated_ - 1)) != 0) return;
  warn("pruned ", directory_.path_of(name), " before it had the metric ",
       quote(options_.retention.hold_until_metric), " (", unevaluated_, " so far), since ",
       options_.retention.max_held,
       " later ones are held too. The evaluator has stopped, skips some or is too slow; see "
       "SaverOptions::max_held");
}

absl::Status Store::commit(const PreparedSave& save, const SaveFacts& facts,
                           WrittenCheckpoint written) {
  const std::vector<uint64_t> data_sizes = data_sizes_of(written.part, written.shard_count);
  bool first_attempt = true;
  TFCKPT_RETURN_IF_ERROR(retry_if_changed([&]() -> absl::Status {
    if (std::exchange(first_attempt, false)) return commit_to(save.run, save.name, facts, written);
    TFCKPT_ASSIGN_OR_RETURN(const Run run, load());
    TFCKPT_RETURN_IF_ERROR(check_may_save(run, save.name));
    return commit_to(run, save.name, facts, written);
  }));
  health_.remember(view_, save.name, data_sizes);
  return absl::OkStatus();
}

absl::Status Store::explain_failure(const PreparedSave& save, const absl::Status& failure) {
  // The Saver that takes a run over deletes this save's files, and prunes those that it shares.
  if (directory_.in_bucket && (absl::IsNotFound(failure) || absl::IsDataLoss(failure))) {
    const absl::Status look = committer_->load().status();
    if (!look.ok() && committer_->was_taken_over())
      return annotate(look, cat("cannot save ", directory_.path_of(save.name)));
  }
  // By the text, since that is all that comes of another rank's error. The last two are the
  // system's own words, which a user's FileSystem passes on.
  const auto says = [&](const char* words) { return absl::StrContains(failure.message(), words); };
  if (!absl::IsResourceExhausted(failure) ||
      !(says(os::kNoSpaceRemedy) || says("No space left") || says("quota exceeded")))
    return failure;
  std::vector<std::string> older;
  for (const CheckpointRecord& record : save.run.inventory.records) {
    if (!record.pinned && record.best_for.empty() && record.name != save.run.latest &&
        has_stem(record.name, stem_) && save.run.present.contains(record.name)) {
      older.push_back(record.name + ".*");
    }
  }
  return absl::ResourceExhaustedError(cat(
      failure.message(),
      ". Retention deletes old checkpoints only once the new one is safe, so there must be "
      "room for one more than are kept. ",
      older.empty()
          ? "Delete other files"
          : cat("You may delete ", quote_list(older, 3), " in ", directory_.path, " at any time"),
      ", and lower max_to_keep if need be"));
}

absl::StatusOr<std::string> Store::own_name(std::string_view path) const {
  FileSystem& fs = *directory_.fs;
  absl::StatusOr<std::string> prefix = resolve_prefix(fs, path, directory_.latest_filename);
  // A bare name means this directory, unless the working one has such a checkpoint.
  if ((absl::IsNotFound(prefix.status()) || url_root_length(directory_.path) != 0) &&
      !is_elsewhere(path)) {
    prefix = resolve_prefix(fs, directory_.path_of(path), directory_.latest_filename);
  }
  TFCKPT_RETURN_IF_ERROR(prefix.status());
  TFCKPT_ASSIGN_OR_RETURN(const bool here,
                          is_same_directory(fs, directory_name(*prefix), directory_.path));
  std::string name = base_name(*prefix);
  if (!here || !has_stem(name, stem_)) {
    return absl::InvalidArgumentError(
        cat(*prefix, " is not a checkpoint of ", directory_.path_of(stem_),
            "; to take another run's values, use a Restorer or SaverOptions::init_from"));
  }
  return name;
}

absl::Status Store::rewind(const std::string& name, std::optional<int64_t> step) {
  return retry_if_changed([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const Run run, load());
    Inventory inventory = run.inventory;
    if (run.find(name) == nullptr) adopt(view_, name, inventory);
    for (CheckpointRecord& record : unrecorded_beyond(view_, run, stem_, step)) {
      if (record.name != name) inventory.records.push_back(std::move(record));
    }
    rewind_inventory(inventory, name);
    inventory.latest = name;
    inventory.lineage = next_lineage(run, step.value_or(split_number(name).number.value_or(-1)));
    TFCKPT_RETURN_IF_ERROR(apply(run, {std::move(inventory), last_preserved(run)}, nullptr));
    position_ = Position{name, step, true};
    return absl::OkStatus();
  });
}

absl::Status Store::set_pinned(std::string_view path, bool pinned) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string name, own_name(path));
  return retry_if_changed([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(Run run, load());
    if (!pinned && run.find(name) == nullptr) return absl::OkStatus();
    return commit_edit(
        *committer_, std::move(run), name,
        [&](CheckpointRecord& record, Lineage& lineage) { set_pin(record, lineage, pinned); });
  });
}

}  // namespace tfckpt::internal
