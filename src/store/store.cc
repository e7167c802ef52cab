#include "store/store.h"

#include <algorithm>
#include <utility>

#include "base/erase.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "locate/find.h"
#include "store/resume.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

Store::Store(RunDirectory directory, std::string stem, StoreOptions options)
    : directory_(std::move(directory)),
      stem_(std::move(stem)),
      options_(std::move(options)),
      opened_at_(options_.now()) {}

absl::StatusOr<std::unique_ptr<Store>> Store::open(RunDirectory directory, std::string stem,
                                                   StoreOptions options) {
  std::unique_ptr<Store> store(
      new Store(std::move(directory), std::move(stem), std::move(options)));
  TFCKPT_ASSIGN_OR_RETURN(store->claim_, Claim::take(store->directory_, store->stem_));
  if (!store->claim_->has_locks()) {
    warn(store->directory_.path,
         " has no file locks, so nothing stops a second job from saving there too");
  }
  return store;
}

absl::Status Store::renew_claim() {
  if (claim_) {
    TFCKPT_ASSIGN_OR_RETURN(const bool holds, claim_->holds(directory_));
    if (holds) return absl::OkStatus();
    warn(directory_.path, " was moved, deleted or replaced during the run; claiming it again");
    claim_.reset();
    displaced_ = true;
    ancestors_synced_ = false;
  }
  TFCKPT_ASSIGN_OR_RETURN(claim_, Claim::take(directory_, stem_));
  return absl::OkStatus();
}

// A job that was started in the directory's place may have ended again, and left its run there.
absl::Status Store::check_still_ours(const Run& run) const {
  if (!displaced_ || run.latest.empty() || !position_ || position_->name == run.latest) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      cat(directory_.path, " was replaced during the run, and now holds another whose newest is ",
          quote(run.latest), ". Move that away, or call restore_latest() to go on from it"));
}

absl::StatusOr<Run> Store::load() {
  TFCKPT_RETURN_IF_ERROR(renew_claim());
  TFCKPT_ASSIGN_OR_RETURN(Run run, load_run(directory_));
  TFCKPT_RETURN_IF_ERROR(check_ledger_writable(run));
  if (!run.ledger_status.ok() && !std::exchange(warned_of_ledger_, true)) {
    warn(run.ledger_status.message(),
         "; its pins and metrics are lost, so the checkpoints there now will all be kept");
  }
  // Another prefix's garbage is not this Saver's to delete.
  for (std::vector<std::string>* names : {&run.book.doomed, &run.book.replaced}) {
    erase_where(*names, [&](const std::string& name) { return !has_stem(name, stem_); });
  }
  for (CheckpointRecord& record : run.book.records) {
    if (damaged_.contains(record.name)) abandon(record);
  }
  return run;
}

absl::StatusOr<std::vector<std::string>> Store::resume_candidates() {
  damaged_.clear();
  TFCKPT_ASSIGN_OR_RETURN(const Run run, load());
  TFCKPT_ASSIGN_OR_RETURN(ResumePlan plan, plan_resume(directory_, run, stem_));
  for (const std::string& warning : plan.warnings) warn(warning);
  return std::move(plan.candidates);
}

void Store::resumed(std::string name, std::optional<int64_t> step,
                    const std::vector<std::string>& damaged) {
  position_ = Position{std::move(name), step, true};
  displaced_ = false;
  damaged_.insert(damaged.begin(), damaged.end());
}

std::optional<int64_t> Store::step_of(const std::string& name,
                                      const CheckpointRecord* record) const {
  if (record != nullptr && record->step) return record->step;
  if (const auto opened = open_checkpoint(*directory_.fs, directory_.path_of(name)); opened.ok()) {
    if (const auto step = (*opened)->step(); step.ok()) return *step;
  }
  return split_number(base_name(name)).number;
}

// For a Saver that saves without having restored.
absl::Status Store::find_newest_step() {
  TFCKPT_ASSIGN_OR_RETURN(const Run run, load());
  const absl::StatusOr<ResumePlan> plan = plan_resume(directory_, run, stem_);
  if (absl::IsFailedPrecondition(plan.status())) {
    warn(directory_.state_path(), " names ", quote(run.latest), " as the newest, and will name ",
         quote(stem_), " instead. Give each run its own latest_filename");
  } else if (!absl::IsDataLoss(plan.status())) {
    TFCKPT_RETURN_IF_ERROR(plan.status());
  }
  position_ = Position{};
  if (!plan.ok()) return absl::OkStatus();
  for (const std::string& name : plan->candidates) {
    if (is_elsewhere(name) || run.present.contains(name)) {
      position_ = Position{name, step_of(name, run.find(name)), false};
      break;
    }
  }
  return absl::OkStatus();
}

absl::Status Store::admit(int64_t step) {
  if (!position_) TFCKPT_RETURN_IF_ERROR(find_newest_step());
  if (!position_->step || step > *position_->step) return absl::OkStatus();
  const std::string newest = directory_.path_of(position_->name);
  if (step == *position_->step) {
    if (!position_->reached)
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
void Store::warn_if_another_step(const std::string& name) const {
  const CheckpointRecord* const record = run_.find(name);
  if (!run_.present.contains(name) || (record != nullptr && record->abandoned)) return;
  if (step_of(name, record) == split_number(name).number) return;
  warn("saving over ", directory_.path_of(name),
       ", whose number is not its step; give the run another prefix to keep such checkpoints");
}

absl::StatusOr<std::string> Store::prepare(const std::string& name) {
  TFCKPT_ASSIGN_OR_RETURN(run_, load());
  TFCKPT_RETURN_IF_ERROR(check_still_ours(run_));
  const CheckpointRecord* existing = run_.find(name);
  if (existing != nullptr && existing->pinned && name != run_.latest && !damaged_.contains(name)) {
    return absl::FailedPreconditionError(cat("cannot save over ", directory_.path_of(name),
                                             ", which is pinned; unpin it or move it away"));
  }
  warn_if_another_step(name);
  remove_temporaries(directory_, run_, stem_);

  // A process that was killed may have left a state file that is not yet durable. Garbage
  // that cannot go now stays in the book, and goes after the commit.
  if (!last_commit_failed_ && !(run_.book.doomed.empty() && run_.book.replaced.empty())) {
    last_commit_failed_ = true;
    TFCKPT_RETURN_IF_ERROR(sync_directory(*directory_.fs, directory_.path));
    last_commit_failed_ = false;
    collect_garbage(directory_, run_.book).IgnoreError();
  }
  return position_ && !is_elsewhere(position_->name) ? position_->name : "";
}

// The run's records with the new checkpoint last, and without those ahead of it.
std::vector<CheckpointRecord> Store::records_with(const NewCheckpoint& checkpoint) const {
  CheckpointRecord newest;
  std::vector<CheckpointRecord> records;
  for (const CheckpointRecord& record : run_.book.records) {
    if (record.name == checkpoint.name) {
      // Saving the newest again, as a loop does when it ends, keeps what was said of it.
      if (!record.abandoned) newest = record;
      // Values that this process neither restored nor saved there never had those metrics.
      if (!position_ || !position_->reached || position_->name != record.name) {
        newest.metrics.clear();
        newest.best_for.clear();
      }
    } else if (run_.present.contains(record.name)) {
      records.push_back(record);
      const bool may_be_ahead = !record.abandoned && has_stem(record.name, stem_) &&
                                split_number(record.name).number > checkpoint.step;
      if (may_be_ahead && step_of(record.name, &record) > checkpoint.step) abandon(records.back());
    }
  }
  newest.name = checkpoint.name;
  newest.step = checkpoint.step;
  newest.timestamp = options_.now();
  for (const auto& [metric, value] : checkpoint.metrics) newest.metrics[metric] = value;
  newest.listed = true;
  newest.pinned |= checkpoint.pin;
  records.push_back(std::move(newest));
  return records;
}

// Retention, in which no checkpoint is deleted in favour of an incomplete one.
Retained Store::retain_whole(std::vector<CheckpointRecord> records, double last_preserved) {
  absl::flat_hash_set<std::string> checked = {records.back().name};
  while (true) {
    Retained retained = retain(options_.retention, stem_, records, last_preserved);
    if (retained.doomed.empty()) return retained;
    absl::flat_hash_set<std::string> incomplete;
    for (const CheckpointRecord& record : retained.records) {
      const bool takes_slot = !record.abandoned && (record.listed || !record.best_for.empty());
      if (!takes_slot || !has_stem(record.name, stem_) || !checked.insert(record.name).second)
        continue;
      if (const absl::Status status = health_.check(directory_, record.name); is_damage(status)) {
        warn("unlisting a damaged checkpoint: ", status.message());
        incomplete.insert(record.name);
      }
    }
    if (incomplete.empty()) return retained;
    for (CheckpointRecord& record : records) {
      if (incomplete.contains(record.name)) abandon(record);
    }
  }
}

double Store::last_preserved(const Run& run) const {
  return run.last_preserved != 0 ? run.last_preserved : opened_at_ - 1;
}

absl::Status Store::apply(const Run& run, Change change) {
  change.absolute_paths = options_.absolute_paths;
  health_.trim(change.book);
  change.ancestors_synced = ancestors_synced_;
  last_commit_failed_ = true;
  TFCKPT_RETURN_IF_ERROR(commit_change(directory_, run, std::move(change)));
  last_commit_failed_ = displaced_ = false;
  ancestors_synced_ = true;
  damaged_.clear();
  return absl::OkStatus();
}

absl::Status Store::commit(NewCheckpoint checkpoint) {
  absl::StatusOr<StagedBundle> staged =
      StagedBundle::stage(*directory_.fs, directory_.path_of(checkpoint.name),
                          std::move(checkpoint.part), checkpoint.meta);
  TFCKPT_ASSIGN_OR_RETURN(const bool holds, claim_->holds(directory_));
  if (!holds) {
    return absl::AbortedError(cat(directory_.path, " was moved or replaced during the save"));
  }
  TFCKPT_ASSIGN_OR_RETURN(StagedBundle bundle, std::move(staged));
  Retained retained = retain_whole(records_with(checkpoint), last_preserved(run_));
  Book book{std::move(retained.records), checkpoint.name, run_.book.doomed, run_.book.replaced};
  book.doomed.insert(book.doomed.end(), retained.doomed.begin(), retained.doomed.end());
  TFCKPT_RETURN_IF_ERROR(apply(run_, {std::move(book), retained.last_preserved, false, &bundle}));

  health_.remember(directory_, checkpoint.name, bundle.shard_count());
  position_ = Position{checkpoint.name, checkpoint.step, true};
  return absl::OkStatus();
}

absl::StatusOr<std::string> Store::own_name(std::string_view path) const {
  FileSystem& fs = *directory_.fs;
  absl::StatusOr<std::string> prefix = resolve_prefix(fs, path, directory_.latest_filename);
  // A bare name means this directory, unless the working one has such a checkpoint.
  if (absl::IsNotFound(prefix.status()) && !is_elsewhere(path)) {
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
  TFCKPT_ASSIGN_OR_RETURN(const Run run, load());
  Book book = run.book;
  if (run.find(name) == nullptr) adopt(directory_, name, book);
  rewind_book(book, name);
  book.head = name;
  TFCKPT_RETURN_IF_ERROR(apply(run, {std::move(book), last_preserved(run)}));
  position_ = Position{name, step, true};
  return absl::OkStatus();
}

absl::Status Store::set_pinned(std::string_view path, bool pinned) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string name, own_name(path));
  TFCKPT_ASSIGN_OR_RETURN(Run run, load());
  return commit_pin(directory_, std::move(run), name, pinned);
}

}  // namespace tfckpt::internal
