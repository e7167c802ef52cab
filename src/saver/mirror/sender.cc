#include "saver/mirror/sender.h"

#include <algorithm>
#include <iterator>

#include "base/text.h"
#include "io/files.h"
#include "store/annotations.h"
#include "store/fresh_start.h"
#include "store/lineage.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status look_again() { return absl::CancelledError("the local run has changed"); }

// The step beyond which the mirror's own checkpoints are of a branch that the local run has left.
// If the lineages have nothing in common, the mirror may have missed any of the local stretches.
int64_t last_agreed_step(const Run& local, const Run& mirror) {
  const Kinship kinship = kinship_of(local.inventory.lineage, mirror.inventory.lineage);
  if (kinship.related) return kinship.agree_until;
  int64_t step = kEveryStep;
  for (const Stretch& stretch : local.inventory.lineage.stretches)
    step = std::min(step, stretch.from_step);
  return step;
}

template <typename Value>
void forget_absent(const Run& run, std::map<std::string, Value>& by_name) {
  for (auto entry = by_name.begin(); entry != by_name.end();)
    entry = run.present.contains(entry->first) ? std::next(entry) : by_name.erase(entry);
}

}  // namespace

struct Sender::Round {
  Run local;
  Run mirror;
  Merge merge;
  // To copy, in this order.
  std::vector<HeldCheckpoint> held;
  // Others are missing too.
  bool has_more = false;
};

absl::StatusOr<Run> Sender::look_at_local() {
  const SenderHost::News news = host_.begin_look();
  first_blind_step_ = news.first_blind_step;
  for (const std::string& name : news.saved) {
    pair_.local.fingerprints.erase(name);
    damaged_.erase(name);
  }
  absl::StatusOr<Run> run = load_run(pair_.local.directory);
  if (host_.local_has_changed()) return look_again();
  TFCKPT_RETURN_IF_ERROR(run.status());
  forget_absent(*run, pair_.local.fingerprints);
  forget_absent(*run, damaged_);
  ledger_seen_ = run->ledger_bytes;
  return run;
}

bool Sender::has_missed_annotation() const {
  const RunDirectory& local = pair_.local.directory;
  return read_file(*local.fs, local.ledger_path(), kMaxLedgerBytes).value_or(ledger_seen_) !=
         ledger_seen_;
}

// Brings what an evaluator has recorded in the mirror to the local run, whose retention needs it.
// Trouble here must not hold up the copying, and the next round tries again.
void Sender::carry_back(const Round& round) {
  const Lineage& lineage = round.mirror.inventory.lineage;
  HashMap<std::string, const CheckpointRecord*> in_mirror;
  for (const CheckpointRecord& record : round.mirror.inventory.records) {
    if (!record.abandoned && round.merge.shared.contains(record.name))
      in_mirror.emplace(record.name, &record);
  }
  Lineage own_lineage = round.local.inventory.lineage;
  for (CheckpointRecord own : round.local.inventory.records) {
    const auto other = in_mirror.find(own.name);
    if (other == in_mirror.end() || !take_annotations(own, own_lineage, *other->second, lineage))
      continue;
    edit_beside_saver(pair_.local.directory, own.name, /*adopts=*/false,
                      [&](CheckpointRecord& record, Lineage& local) {
                        take_annotations(record, local, *other->second, lineage);
                      })
        .IgnoreError();
  }
}

// Taking ownership would stop the job that rightly has the mirror, so this only reads.
absl::Status Sender::check_before_taking_over() {
  const absl::StatusOr<Run> mirror = load_run(pair_.mirror.directory);
  if (absl::IsNotFound(mirror.status())) return absl::OkStatus();
  TFCKPT_RETURN_IF_ERROR(mirror.status());
  TFCKPT_ASSIGN_OR_RETURN(const Run local, look_at_local());
  absl::Status status = check_may_write(local, *mirror);
  pair_.mirror.fingerprints.clear();
  return status;
}

absl::Status Sender::check_may_write(const Run& local, const Run& mirror) {
  const std::string& newest = mirror.state.ok() ? mirror.latest : mirror.inventory.latest;
  const std::string tip = tip_of(mirror.inventory.lineage);
  const Kinship kinship = kinship_of(local.inventory.lineage, mirror.inventory.lineage);
  const bool is_blind = first_blind_step_ && !pair_.accepted_tip;
  bool may = newest.empty() || pair_.accepted_tip == tip;
  // The mirror has lost its ledger, but still ends where this job left it.
  may |= tip.empty() && pair_.accepted_tip && pair_.mirror.fingerprints.count(newest) != 0;
  if (is_blind) may |= allow_earlier_step_ || *first_blind_step_ > step_in(mirror, newest);
  if (kinship.related) {
    // A blind job that began at nothing has not gone on from the mirror, whatever its ledger says.
    may |= !kinship.mirror_has_more && !(is_blind && kinship.agree_until < 0);
  } else if (!may) {
    TFCKPT_ASSIGN_OR_RETURN(may, pair_.is_same(local, mirror, newest));
  }
  absl::Status refusal = check_state_is_for(pair_.mirror.directory, mirror, pair_.stem);
  if (refusal.ok() && may) {
    pair_.accepted_tip = tip;
    return refusal;
  }
  shut_out_ = true;
  TFCKPT_RETURN_IF_ERROR(refusal);
  return absl::FailedPreconditionError(
      cat("it holds ", quote(newest), ", which this job has not gone on from. Call ",
          "restore_latest() to resume from it, or give this job a mirror of its own"));
}

void Sender::note_damage(const std::string& name, const absl::Status& damage) {
  damaged_[name] = annotate(damage, cat(quote(name), " is damaged, and was not copied"));
  warn("not copying to the mirror: ", damage.message());
}

// Whether to copy a checkpoint other than the newest, which the mirror lacks.
absl::StatusOr<bool> Sender::is_wanted(const Round& round, const CheckpointRecord& record) {
  const int64_t step = step_in(round.local, record.name);
  if (!record.abandoned && step > step_in(round.local, round.local.latest)) return false;
  const CheckpointRecord* const other = round.mirror.find(record.name);
  if (other != nullptr && !other->abandoned && step <= round.merge.agree_until) {
    // Nothing shows the mirror's own checkpoint of that name to be out of date.
    TFCKPT_ASSIGN_OR_RETURN(const auto whole, pair_.mirror.fingerprint(round.mirror, record.name));
    if (whole) return false;
  }
  const std::vector<std::string>& pruned = round.mirror.inventory.pruned;
  if (!record.pinned && step <= round.merge.agree_until &&
      std::count(pruned.begin(), pruned.end(), record.name) != 0)
    return false;
  if (is_kept_for_long(record)) return true;
  // A disk that was away for a while lists checkpoints that the mirror has long since outgrown.
  const std::vector<CheckpointRecord>& records = round.mirror.inventory.records;
  const auto is_later = [&](const CheckpointRecord& listed) {
    return listed.listed && listed.step > step && listed.step <= round.merge.agree_until;
  };
  return record.listed &&
         (retention_.max_to_keep == 0 ||
          std::count_if(records.begin(), records.end(), is_later) < retention_.max_to_keep);
}

// Gives none for a checkpoint that cannot be copied, and notes why if that matters.
absl::StatusOr<std::optional<HeldCheckpoint>> Sender::hold(const Round& round,
                                                           const std::string& name) {
  if (pin_forbids_replacing(round.local, round.mirror, name)) {
    TFCKPT_ASSIGN_OR_RETURN(const auto theirs, pair_.mirror.fingerprint(round.mirror, name));
    TFCKPT_ASSIGN_OR_RETURN(const bool same, pair_.is_same(round.local, round.mirror, name));
    if (theirs && !same) {
      obstacle_.Update(absl::FailedPreconditionError(
          cat("it has another ", quote(name), ", which is pinned; unpin that or move it away")));
      return std::nullopt;
    }
  }
  if (damaged_.count(name) == 0) {
    absl::StatusOr<HeldCheckpoint> held = HeldCheckpoint::open(pair_.local.directory, name);
    if (host_.local_has_changed()) return look_again();
    if (held.ok()) return *std::move(held);
    if (!absl::IsDataLoss(held.status())) return held.status();
    note_damage(name, held.status());
  }
  const CheckpointRecord& record = *round.local.find(name);
  if (name == round.local.latest || (is_kept_for_long(record) && !record.abandoned))
    obstacle_.Update(damaged_.at(name));
  return std::nullopt;
}

// After a restart or a rewind, the files to share are those of the checkpoint that the run has gone
// on from.
void Sender::recall_sent_files(const Round& round) {
  const std::string& name =
      round.merge.shared.contains(round.local.latest) ? round.local.latest : round.mirror.latest;
  if (name == sent_name_ || !round.merge.shared.contains(name)) return;
  const absl::StatusOr<HeldCheckpoint> held = HeldCheckpoint::open(pair_.local.directory, name);
  if (!held.ok()) return;
  sent_.files = held->find_copies(pair_.mirror.directory);
  sent_name_ = name;
}

// Opens what this round is to copy. It leaves `merge.latest` empty if the newest cannot be.
absl::Status Sender::choose(Round& round) {
  const Run& local = round.local;
  Merge& merge = round.merge;
  TFCKPT_ASSIGN_OR_RETURN(merge.shared, find_shared(pair_, local, round.mirror, true));
  recall_sent_files(round);
  if (!merge.shared.contains(local.latest)) {
    TFCKPT_ASSIGN_OR_RETURN(std::optional<HeldCheckpoint> newest, hold(round, local.latest));
    if (!newest) return absl::OkStatus();
    round.held.push_back(*std::move(newest));
  }
  merge.latest = local.latest;

  std::vector<const CheckpointRecord*> missing;
  for (const CheckpointRecord& record : local.inventory.records) {
    if (is_mirrored(record, pair_.stem) && !merge.shared.contains(record.name) &&
        record.name != local.latest && local.present.contains(record.name))
      missing.push_back(&record);
  }
  std::reverse(missing.begin(), missing.end());
  std::stable_partition(missing.begin(), missing.end(),
                        [](const CheckpointRecord* record) { return is_kept_for_long(*record); });
  for (const CheckpointRecord* record : missing) {
    TFCKPT_ASSIGN_OR_RETURN(const bool wanted, is_wanted(round, *record));
    if (!wanted) continue;
    TFCKPT_ASSIGN_OR_RETURN(std::optional<HeldCheckpoint> older, hold(round, record->name));
    if (!older) continue;
    round.held.push_back(*std::move(older));
    round.has_more = record != missing.back();
    break;
  }
  return absl::OkStatus();
}

absl::StatusOr<Change> Sender::plan(Round& round, const Run& mirror) {
  TFCKPT_RETURN_IF_ERROR(check_may_write(round.local, mirror));
  round.merge.agree_until = last_agreed_step(round.local, mirror);
  return plan_merge(round.local, mirror, round.merge);
}

// Gives false if the checkpoint turns out to be damaged.
absl::StatusOr<bool> Sender::send(Round& round, const HeldCheckpoint& checkpoint) {
  const std::string& name = checkpoint.name();
  // One that is merely recent makes way for a newer save.
  const bool yields = name != round.local.latest && !is_kept_for_long(*round.local.find(name));
  const CopyProgress progress = [&] {
    return yields && host_.local_has_changed() ? look_again() : host_.note_progress();
  };
  TFCKPT_RETURN_IF_ERROR(progress());
  round.merge.shared.insert(name);
  absl::StatusOr<std::vector<SentFile>> copies = checkpoint.copy_to(
      *pair_.mirror_store, pair_.mirror.directory,
      [&](const Run& mirror) { return plan(round, mirror); }, progress, sent_);
  const absl::Status status = copies.status();
  pair_.mirror.fingerprints.erase(name);
  if (absl::IsDataLoss(status)) {
    note_damage(name, status);
    return false;
  }
  TFCKPT_RETURN_IF_ERROR(status);
  if (name == round.local.latest) {
    sent_.files = *std::move(copies);
    sent_name_ = name;
  }
  pair_.local.fingerprints[name] = pair_.mirror.fingerprints[name] = checkpoint.fingerprint();
  pair_.accepted_tip = tip_of(round.local.inventory.lineage);
  return true;
}

absl::StatusOr<bool> Sender::run_round() {
  obstacle_ = absl::OkStatus();
  shut_out_ = false;
  const auto has_own_latest = [&](const Run& local) {
    const CheckpointRecord* const latest = local.find(local.latest);
    return latest != nullptr && is_mirrored(*latest, pair_.stem);
  };
  Round round;
  if (!pair_.mirror_store) {
    TFCKPT_ASSIGN_OR_RETURN(round.local, look_at_local());
    if (!has_own_latest(round.local)) return true;
    TFCKPT_RETURN_IF_ERROR(check_before_taking_over());
  }
  TFCKPT_ASSIGN_OR_RETURN(round.mirror, pair_.load_mirror());
  forget_absent(round.mirror, pair_.mirror.fingerprints);
  TFCKPT_ASSIGN_OR_RETURN(round.local, look_at_local());
  if (!has_own_latest(round.local)) return true;
  TFCKPT_RETURN_IF_ERROR(check_may_write(round.local, round.mirror));

  round.merge = {pair_.stem, {}, "", last_agreed_step(round.local, round.mirror), &retention_};
  const absl::Status chosen = choose(round);
  if (host_.local_has_changed()) return look_again();
  TFCKPT_RETURN_IF_ERROR(chosen);
  carry_back(round);
  if (round.merge.latest.empty()) return true;

  // A pin or a rewind does not wait for the copy of an older checkpoint.
  const int64_t step = step_in(round.local, round.local.latest);
  if (round.merge.shared.contains(round.local.latest)) {
    if (would_change(round.mirror, plan_merge(round.local, round.mirror, round.merge))) {
      TFCKPT_RETURN_IF_ERROR(pair_.mirror_store->commit_copy(
          [&](const Run& mirror) { return plan(round, mirror); }, "", nullptr));
      pair_.accepted_tip = tip_of(round.local.inventory.lineage);
    }
    host_.note_mirrored(step);
  }
  for (; !round.held.empty(); round.held.erase(round.held.begin())) {
    TFCKPT_ASSIGN_OR_RETURN(const bool sent, send(round, round.held.front()));
    if (!sent) return false;
    host_.note_mirrored(step);
  }
  if (round.has_more) return false;
  if (!host_.local_has_changed()) pair_.mirror_store->finish_deleting();
  return true;
}

}  // namespace tfckpt::internal
