#include "store/store.h"

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "base/erase.h"
#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "locate/find_latest.h"
#include "locate/resolve_prefix.h"
#include "store/fresh_start.h"
#include "store/lineage.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// How long each data file must be for its tensors.
std::vector<uint64_t> needed_sizes(const WrittenCheckpoint& written) {
  std::vector<uint64_t> sizes(static_cast<size_t>(written.shard_count));
  for (const Piece& piece : written.part.pieces) {
    uint64_t& size = sizes[static_cast<size_t>(piece.shard)];
    if (piece.size != 0) size = std::max(size, piece.offset + piece.size);
  }
  return sizes;
}

}  // namespace

Store::Store(RunDirectory directory, std::string stem, StoreOptions options)
    : directory_(std::move(directory)),
      stem_(std::move(stem)),
      options_(std::move(options)),
      committer_(committer_for(directory_, Role::kSaver)),
      view_(committer_->view()),
      opened_at_(options_.now()) {}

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
  if (expected_latest_.empty()) expected_latest_ = {run.latest, run.inventory.latest};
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
  latest_at_resume_ = {run.latest, run.inventory.latest};
  TFCKPT_RETURN_IF_ERROR(check_state_is_for(directory_, run, stem_));
  TFCKPT_ASSIGN_OR_RETURN(Candidates candidates, own_candidates(run));
  if (candidates.names.empty()) {
    TFCKPT_RETURN_IF_ERROR(check_fresh_start(directory_, run, candidates, stem_));
    return ResumeOrder();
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
  return ResumeOrder{std::move(candidates.names), tie.ok()
                                                      ? hint_at_abandoned(directory_, candidates)
                                                      : cat("; ", tie.message())};
}

void Store::resumed(std::string name, std::optional<int64_t> step,
                    const std::vector<std::string>& damaged) {
  position_ = Position{std::move(name), step, true};
  directory_replaced_ = false;
  expected_latest_ = latest_at_resume_;
  damaged_.insert(damaged.begin(), damaged.end());
}

std::optional<int64_t> Store::step_of(const std::string& name,
                                      const CheckpointRecord* record) const {
  if (record != nullptr && record->step) return record->step;
  if (const auto opened = open_checkpoint(*view_.fs, directory_.path_of(name)); opened.ok()) {
    if (const auto step = (*opened)->step(); step.ok()) return *step;
  }
  return split_number(base_name(name)).number;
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
  position_ = newest == names.end() ? Position{}
                                    : Position{*newest, step_of(*newest, run.find(*newest)), false};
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
  if (step_of(name, record) == split_number(name).number) return;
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
  if (position_ && !is_elsewhere(position_->name) && committer_->can_link())
    save.previous = position_->name;
  return save;
}

// Records, as abandoned, for the checkpoints beyond `step` that the ledger has never heard of.
// Without them, a lost state file would make the highest of those the latest.
std::vector<CheckpointRecord> Store::unrecorded_beyond(const Run& run,
                                                       std::optional<int64_t> step) const {
  const HashSet<std::string> known = run.known_names();
  std::set<std::pair<std::optional<int64_t>, std::string>> beyond;
  for (const std::string& name : run.present) {
    if (known.contains(name) || !has_stem(name, stem_) || split_number(name).number <= step)
      continue;
    if (has_checkpoint(*view_.fs, directory_.path_of(name)).value_or(true) &&
        step_of(name, nullptr) > step) {
      beyond.emplace(split_number(name).number, name);
    }
  }
  std::vector<CheckpointRecord> records;
  for (const auto& [number, name] : beyond) {
    CheckpointRecord& record = records.emplace_back(new_record(view_, name));
    record.permanent = record.abandoned = true;
  }
  return records;
}

// The run's records with the new checkpoint last, and without those ahead of it.
std::vector<CheckpointRecord> Store::records_with(const Run& run, const std::string& name,
                                                  const SaveFacts& facts) const {
  CheckpointRecord newest;
  std::vector<CheckpointRecord> records;
  for (const CheckpointRecord& record : run.inventory.records) {
    if (record.name == name) {
      // Saving the newest again, as a loop does when it ends, keeps what was said of it.
      if (!record.abandoned) newest = record;
      // Values that this process neither restored nor saved there never had those metrics.
      if (!position_ || !position_->restored_or_saved || position_->name != record.name) {
        newest.metrics.clear();
        newest.best_for.clear();
      }
    } else if (run.present.contains(record.name)) {
      records.push_back(record);
      const bool may_be_ahead = !record.abandoned && has_stem(record.name, stem_) &&
                                split_number(record.name).number > facts.step;
      if (may_be_ahead && step_of(record.name, &record) > facts.step) abandon(records.back());
    }
  }
  for (CheckpointRecord& record : unrecorded_beyond(run, facts.step)) {
    if (record.name != name) records.push_back(std::move(record));
  }
  newest.name = name;
  newest.step = facts.step;
  newest.timestamp = options_.now();
  for (const auto& [metric, value] : facts.metrics) newest.metrics[metric] = value;
  newest.listed = true;
  newest.pinned |= facts.pin;
  records.push_back(std::move(newest));
  return records;
}

// Applies the retention policy, but never deletes a checkpoint in favour of an incomplete one:
// those are abandoned, and the policy is applied again.
Retained Store::retain_complete(std::vector<CheckpointRecord> records, double last_preserved) {
  HashSet<std::string> checked = {records.back().name};
  for (size_t round = 0;; ++round) {
    Retained retained = retain(options_.retention, stem_, records, last_preserved);
    if (retained.to_delete.empty()) return retained;

    std::vector<std::string> to_check;
    for (const CheckpointRecord& record : retained.records) {
      const bool takes_slot = !record.abandoned && (record.listed || !record.best_for.empty());
      if (takes_slot && has_stem(record.name, stem_)) to_check.push_back(record.name);
    }
    // Each round passes over all the records, so after a few it looks at all that could move up.
    constexpr size_t kCarefulRounds = 4;
    if (round == kCarefulRounds)
      to_check.insert(to_check.end(), retained.to_delete.begin(), retained.to_delete.end());

    HashSet<std::string> incomplete;
    for (const std::string& name : to_check) {
      if (!checked.insert(name).second) continue;
      if (const absl::Status status = health_.check(view_, name); is_damage(status)) {
        warn("unlisting a damaged checkpoint: ", status.message());
        incomplete.insert(name);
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

// The lineage after one more commit. That goes on from the newest checkpoint, unless it goes back
// to `from_step`.
Lineage Store::next_lineage(const Run& run, std::optional<int64_t> from_step) {
  Lineage lineage = run.inventory.lineage.stretches.empty() ? lineage_ : run.inventory.lineage;
  if (lineage.stretches.empty() && !options_.has_mirror) return lineage;
  if (!from_step && !lineage.stretches.empty() && lineage.stretches.back().token == own_stretch_ &&
      position_ && position_->name == run.inventory.latest) {
    ++lineage.stretches.back().commits;
  } else {
    if (!from_step && position_) from_step = position_->step;
    own_stretch_ = begin_stretch(lineage, from_step.value_or(-1), !mirror_checked_);
  }
  return lineage;
}

absl::Status Store::apply(const Run& run, Change change, WrittenCheckpoint* written) {
  prepared_copy_.reset();
  change.absolute_paths = options_.absolute_paths;
  health_.trim(change.inventory);
  const std::string latest = change.inventory.latest;
  Lineage lineage = change.inventory.lineage;
  expected_latest_.insert({latest, run.latest});
  TFCKPT_RETURN_IF_ERROR(
      committer_->commit(run, plan_commit(directory_, run, std::move(change)), written));
  expected_latest_ = latest_at_resume_ = {latest};
  lineage_ = std::move(lineage);
  directory_replaced_ = false;
  damaged_.clear();
  return absl::OkStatus();
}

absl::Status Store::commit_to(const Run& run, const std::string& name, const SaveFacts& facts,
                              WrittenCheckpoint& written) {
  Retained retained = retain_complete(records_with(run, name, facts), last_preserved(run));
  Change change;
  change.inventory = {std::move(retained.records), name, run.inventory.to_delete,
                      run.inventory.replaced};
  std::move(retained.to_delete.begin(), retained.to_delete.end(),
            std::back_inserter(change.inventory.to_delete));
  const bool goes_back = position_ && position_->step >= facts.step;
  change.inventory.lineage =
      next_lineage(run, goes_back ? std::optional(facts.step - 1) : std::nullopt);
  change.last_preserved = retained.last_preserved;
  TFCKPT_ASSIGN_OR_RETURN(const bool replaces, has_checkpoint(*view_.fs, directory_.path_of(name)));
  change.files = replaces ? NewFiles::kReplacing : NewFiles::kFresh;
  const std::vector<uint64_t> data_sizes = needed_sizes(written);
  TFCKPT_RETURN_IF_ERROR(apply(run, std::move(change), &written));
  health_.remember(view_, name, data_sizes);
  position_ = Position{name, facts.step, true};
  return absl::OkStatus();
}

absl::Status Store::commit(const PreparedSave& save, const SaveFacts& facts,
                           WrittenCheckpoint written) {
  bool first_attempt = true;
  return retry_if_changed([&]() -> absl::Status {
    if (std::exchange(first_attempt, false)) return commit_to(save.run, save.name, facts, written);
    TFCKPT_ASSIGN_OR_RETURN(const Run run, load());
    TFCKPT_RETURN_IF_ERROR(check_may_save(run, save.name));
    return commit_to(run, save.name, facts, written);
  });
}

absl::StatusOr<DataFiles> Store::prepare_copy(const std::string& name, size_t fingerprint,
                                              int data_files) {
  TFCKPT_ASSIGN_OR_RETURN(Run run, load());
  TFCKPT_RETURN_IF_ERROR(committer_->clear_leftovers(run, stem_));
  if (prepared_copy_ && prepared_copy_->name == name &&
      prepared_copy_->fingerprint == fingerprint) {
    const std::vector<std::string>& names = prepared_copy_->files.to_write;
    if (names.size() == static_cast<size_t>(data_files) &&
        std::find_first_of(run.files.begin(), run.files.end(), names.begin(), names.end()) ==
            run.files.end())
      return prepared_copy_->files;
  }
  TFCKPT_ASSIGN_OR_RETURN(DataFiles files, committer_->name_data_files(run, name, data_files));
  prepared_copy_ = PreparedCopy{name, fingerprint, files};
  return files;
}

absl::Status Store::commit_copy(absl::FunctionRef<absl::StatusOr<Change>(const Run&)> plan,
                                const std::string& name, WrittenCheckpoint* written) {
  return retry_if_changed([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const Run run, load());
    TFCKPT_ASSIGN_OR_RETURN(Change change, plan(run));
    if (written != nullptr) {
      TFCKPT_ASSIGN_OR_RETURN(const bool replaces,
                              has_checkpoint(*view_.fs, directory_.path_of(name)));
      change.files = replaces ? NewFiles::kReplacing : NewFiles::kFresh;
      change.name = name;
    }
    if (change.inventory.latest != run.latest) position_.reset();
    return apply(run, std::move(change), written);
  });
}

absl::Status Store::explain_full_disk(const PreparedSave& save, const absl::Status& failure) const {
  // By the text, since that is all that comes of another rank's error.
  const auto says = [&](int error) {
    return absl::StrContains(failure.message(), std::generic_category().message(error));
  };
  if (!absl::IsResourceExhausted(failure) || !(says(ENOSPC) || says(EDQUOT))) return failure;
  std::vector<std::string> older;
  for (const CheckpointRecord& record : save.run.inventory.records) {
    if (!record.pinned && record.name != save.run.latest && has_stem(record.name, stem_) &&
        save.run.present.contains(record.name)) {
      older.push_back(record.name + ".*");
    }
  }
  return absl::ResourceExhaustedError(
      cat(failure.message(),
          ". Retention deletes old checkpoints only once the new one is safe, so there must be "
          "room for one more than are kept. ",
          older.empty() ? "Free some space"
                        : cat("Free some space, for which you may delete ", quote_list(older, 3),
                              " in ", directory_.path, " at any time"),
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
    for (CheckpointRecord& record : unrecorded_beyond(run, step)) {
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
    return commit_pin(*committer_, std::move(run), name, pinned);
  });
}

}  // namespace tfckpt::internal
