#include "saver/mirror/fetcher.h"

#include <algorithm>
#include <utility>

#include "base/erase.h"
#include "base/text.h"
#include "saver/mirror/held_checkpoint.h"
#include "saver/mirror/merge.h"
#include "store/lineage.h"
#include "tfckpt/log.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Whether a person or TensorFlow has changed the state file since the last commit.
bool was_edited(const Run& run) { return run.state.ok() && run.latest != run.inventory.latest; }

bool both_have_lineages(const Run& a, const Run& b) {
  return !a.inventory.lineage.stretches.empty() && !b.inventory.lineage.stretches.empty();
}

}  // namespace

absl::StatusOr<ResumeOrder> Fetcher::go_on_alone(absl::StatusOr<ResumeOrder> local,
                                                 const absl::Status& failure) {
  const bool has_local = local.ok() && !local->names.empty();
  const std::string trouble = cat("cannot tell whether the mirror ", pair_.mirror.directory.path,
                                  " holds newer work: ", failure.message());
  if (!has_local || !resume_without_mirror_ || pair_.taken_over()) {
    return absl::Status(
        is_damage(failure) ? absl::StatusCode::kUnavailable : failure.code(),
        cat(trouble, has_local && !pair_.taken_over()
                         ? ". Try again, or set SaverOptions::resume_without_mirror to go on from "
                           "the local checkpoint"
                         : ""));
  }
  warn(trouble, "; going on from the local checkpoint");
  // Falling back would abandon a step of which the mirror may have a whole copy.
  local->names.resize(1);
  local->advice = "; no other was tried, since the mirror cannot be reached";
  candidates_ = {{local->names.front()}};
  return local;
}

absl::StatusOr<bool> Fetcher::is_mirror_newer(const Run& local, const std::string& local_newest,
                                              const std::string& mirror_newest) {
  const Kinship kinship = kinship_of(local.inventory.lineage, mirror_run_.inventory.lineage);
  const int64_t local_step = step_in(local, local_newest);
  const int64_t mirror_step = step_in(mirror_run_, mirror_newest);
  if (kinship.related) {
    if (kinship.local_has_more != kinship.mirror_has_more) return kinship.mirror_has_more;
    if (!kinship.local_has_more) return local_newest != mirror_newest && !was_edited(local);
    // They have parted ways. The job that wrote the mirror came later, unless the local one began
    // without looking there.
    if (!kinship.local_unchecked || local_step <= mirror_step) {
      warn("another job has gone on in the mirror, so the checkpoints of ",
           pair_.local.directory.path, " beyond step ", kinship.agree_until, " are left behind");
      return true;
    }
  } else {
    TFCKPT_ASSIGN_OR_RETURN(const bool has_it, pair_.is_same(local, mirror_run_, mirror_newest));
    if (has_it) return false;
    if (local_step <= mirror_step) return true;
    if (!both_have_lineages(local, mirror_run_)) return false;
  }
  return absl::FailedPreconditionError(cat(
      pair_.local.directory.path_of(local_newest), " and ",
      pair_.mirror.directory.path_of(mirror_newest),
      " were trained apart, and neither goes on from the other. To resume from the mirror, move "
      "the local directory away. To resume from the local one, give it a new mirror"));
}

// The leading side's candidates, and among them those of the other that are of the same branch.
absl::Status Fetcher::interleave(const Run& local, const Names& local_names,
                                 const Names& mirror_names) {
  const Run& leader = mirror_leads_ ? mirror_run_ : local;
  const Run& follower = mirror_leads_ ? local : mirror_run_;
  const Names& leading = mirror_leads_ ? mirror_names : local_names;
  for (const std::string& name : leading)
    candidates_.push_back({name, step_in(leader, name), mirror_leads_});

  const Kinship kinship = kinship_of(local.inventory.lineage, mirror_run_.inventory.lineage);
  // A lineage records every rewind, so the leader's later steps were lost rather than left behind.
  const int64_t newest =
      kinship.related && !was_edited(leader) && kinship.agree_until >= candidates_.front().step
          ? kinship.agree_until
          : std::max(candidates_.front().step,
                     leader.state.ok() ? -1 : step_in(leader, leader.inventory.latest));
  const int64_t last_common =
      !kinship.related && both_have_lineages(local, mirror_run_) ? -1 : kinship.agree_until;
  for (const std::string& name : mirror_leads_ ? local_names : mirror_names) {
    const int64_t step = step_in(follower, name);
    if (step > newest) continue;
    bool same = false;
    if (std::count(leading.begin(), leading.end(), name) != 0 &&
        (mirror_leads_ || step > last_common)) {
      TFCKPT_ASSIGN_OR_RETURN(same, pair_.is_same(local, mirror_run_, name));
    }
    if (!same && step > last_common) continue;
    const auto place = std::find_if(candidates_.begin(), candidates_.end(), [&](const auto& other) {
      return other.step < step || (other.name == name && same && mirror_leads_);
    });
    candidates_.insert(place, {name, step, !mirror_leads_});
  }
  return absl::OkStatus();
}

absl::StatusOr<ResumeOrder> Fetcher::resume_order() {
  candidates_.clear();
  reached_mirror_ = mirror_leads_ = false;
  mirrored_step_.reset();
  pair_.local.fingerprints.clear();
  pair_.mirror.fingerprints.clear();
  // DataLoss from either side means that it has traces of a run, but nothing to try.
  absl::StatusOr<ResumeOrder> local = local_store_.resume_order();
  if (!local.ok() && !absl::IsDataLoss(local.status())) return local;
  TFCKPT_ASSIGN_OR_RETURN(const Run local_run, local_store_.load());
  absl::StatusOr<Run> loaded = pair_.load_mirror();
  if (!loaded.ok()) return go_on_alone(std::move(local), loaded.status());
  const absl::StatusOr<ResumeOrder> mirror = pair_.mirror_store->resume_order();
  if (!mirror.ok() && !absl::IsDataLoss(mirror.status()))
    return go_on_alone(std::move(local), mirror.status());
  mirror_run_ = *std::move(loaded);
  reached_mirror_ = true;

  ResumeOrder order = local.value_or(ResumeOrder());
  Names mirror_names = mirror.value_or(ResumeOrder()).names;
  erase_where(mirror_names, [](const std::string& name) { return is_elsewhere(name); });
  if (order.names.empty() && mirror_names.empty()) {
    TFCKPT_RETURN_IF_ERROR(local.status());
    TFCKPT_RETURN_IF_ERROR(mirror.status());
    local_store_.note_mirror_checked();
    return order;
  }
  mirror_leads_ = order.names.empty();
  if (!order.names.empty() && !mirror_names.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(mirror_leads_,
                            is_mirror_newer(local_run, order.names.front(), mirror_names.front()));
  }
  for (const std::string& name : mirror_names) {
    if (mirror_run_.find(name) == nullptr)
      adopt(pair_.mirror_store->view(), name, mirror_run_.inventory);
  }
  TFCKPT_RETURN_IF_ERROR(interleave(local_run, order.names, mirror_names));
  order.names.clear();
  for (const Candidate& candidate : candidates_) order.names.push_back(candidate.name);
  return order;
}

absl::Status Fetcher::copy_from_mirror(const std::string& name,
                                       absl::FunctionRef<absl::StatusOr<Change>(const Run&)> plan) {
  const absl::StatusOr<HeldCheckpoint> held = HeldCheckpoint::open(pair_.mirror.directory, name);
  absl::Status status = held.status();
  if (held.ok()) {
    TFCKPT_ASSIGN_OR_RETURN(const Run local, local_store_.load());
    TFCKPT_ASSIGN_OR_RETURN(const std::optional<size_t> here, pair_.local.fingerprint(local, name));
    if (here && here != held->fingerprint() && pin_forbids_replacing(mirror_run_, local, name)) {
      return absl::FailedPreconditionError(cat("cannot copy ", pair_.mirror.directory.path_of(name),
                                               " over ", pair_.local.directory.path_of(name),
                                               ", which is pinned; unpin it or move it away"));
    }
    log_message(LogLevel::kInfo, cat("copying ", pair_.mirror.directory.path_of(name), " to ",
                                     pair_.local.directory.path));
    pair_.local.fingerprints.erase(name);
    SentFiles none;
    const CopyProgress unwatched = [] { return absl::OkStatus(); };
    status = held->copy_to(local_store_, pair_.local.directory, plan, unwatched, none).status();
  }
  if (absl::IsDataLoss(status)) pair_.mirror.fingerprints[name] = std::nullopt;
  return status;
}

// Makes the local run say what the mirror does, with the candidate as its latest.
absl::Status Fetcher::follow_mirror(const Candidate& candidate) {
  TFCKPT_ASSIGN_OR_RETURN(const Run before, local_store_.load());
  Merge merge{pair_.stem, {}, candidate.name};
  TFCKPT_ASSIGN_OR_RETURN(merge.shared, find_shared(pair_, before, mirror_run_, false));
  if (candidate.in_mirror) merge.shared.insert(candidate.name);
  const auto plan = [&](Run local) -> absl::StatusOr<Change> {
    if (!merge.shared.contains(candidate.name) && local.find(candidate.name) == nullptr)
      adopt(local_store_.view(), candidate.name, local.inventory);
    const Kinship kinship = kinship_of(local.inventory.lineage, mirror_run_.inventory.lineage);
    merge.agree_until = kinship.related ? kinship.agree_until : -1;
    Change change = plan_merge(mirror_run_, local, merge);
    if (candidate.name != mirror_run_.inventory.latest)
      begin_stretch(change.inventory.lineage, candidate.step, false);
    return change;
  };
  if (candidate.in_mirror) return copy_from_mirror(candidate.name, plan);
  TFCKPT_ASSIGN_OR_RETURN(const auto whole, pair_.local.fingerprint(before, candidate.name));
  // Restoring it will tell what is wrong with it.
  if (!whole) return absl::OkStatus();
  return local_store_.commit_copy(plan, "", nullptr);
}

absl::Status Fetcher::add_from_mirror(const std::string& name) {
  return copy_from_mirror(name, [&](const Run& local) -> absl::StatusOr<Change> {
    const CheckpointRecord* const own = local.find(name);
    const bool replaces_damaged = own != nullptr && !own->abandoned;
    return plan_addition(local, pair_.stem, replaces_damaged ? *own : *mirror_run_.find(name));
  });
}

absl::Status Fetcher::fetch_candidate(size_t position) {
  if (position > 0 && !candidates_[position - 1].in_mirror)
    pair_.local.fingerprints[candidates_[position - 1].name] = std::nullopt;
  const Candidate& candidate = candidates_[position];
  if (mirror_leads_) return follow_mirror(candidate);
  return candidate.in_mirror ? add_from_mirror(candidate.name) : absl::OkStatus();
}

absl::Status Fetcher::settle_on(const std::string& name, std::optional<int64_t> step) {
  if (!reached_mirror_) return absl::OkStatus();
  local_store_.note_mirror_checked();
  TFCKPT_ASSIGN_OR_RETURN(const Run local, local_store_.load());
  // The mirror is to get no state of the run that its lineage does not account for.
  const bool is_unrecorded = was_edited(local) || local.inventory.lineage.stretches.empty();
  if (name != local.latest || (is_unrecorded && !is_elsewhere(name)))
    TFCKPT_RETURN_IF_ERROR(local_store_.rewind(name, step));
  pair_.accepted_tip = tip_of(mirror_run_.inventory.lineage);
  const auto newest = std::find_if(candidates_.begin(), candidates_.end(), [&](const auto& other) {
    const auto known = pair_.mirror.fingerprints.find(other.name);
    return other.in_mirror && (known == pair_.mirror.fingerprints.end() || known->second);
  });
  if (newest != candidates_.end()) mirrored_step_ = newest->step;
  return absl::OkStatus();
}

absl::Status Fetcher::fetch_older(const std::string& name, bool may_follow) {
  TFCKPT_RETURN_IF_ERROR(resume_order().status());
  if (!reached_mirror_ || mirror_run_.find(name) == nullptr) {
    return absl::NotFoundError(cat("there is no checkpoint ", pair_.local.directory.path_of(name),
                                   ", and none was found in ", pair_.mirror.directory.path));
  }
  if (mirror_leads_ && !may_follow) {
    return absl::FailedPreconditionError(
        cat("the mirror ", pair_.mirror.directory.path,
            " holds newer work than this job has; call restore_latest() first"));
  }
  // The local run must first be the same as the mirror, or it would not count as going on from it.
  for (size_t position = 0; mirror_leads_ && position < candidates_.size(); ++position) {
    const absl::Status fetched = fetch_candidate(position);
    if (absl::IsDataLoss(fetched)) continue;
    TFCKPT_RETURN_IF_ERROR(fetched);
    break;
  }
  TFCKPT_ASSIGN_OR_RETURN(const Run local, local_store_.load());
  TFCKPT_ASSIGN_OR_RETURN(const bool has_it, pair_.is_same(local, mirror_run_, name));
  if (has_it) return absl::OkStatus();
  const CheckpointRecord* const own = local.find(name);
  TFCKPT_ASSIGN_OR_RETURN(const auto whole, pair_.local.fingerprint(local, name));
  if (whole && own != nullptr && !own->abandoned) {
    return absl::FailedPreconditionError(cat("cannot copy ", pair_.mirror.directory.path_of(name),
                                             " over ", pair_.local.directory.path_of(name),
                                             ", which is part of the run and has other values"));
  }
  return add_from_mirror(name);
}

}  // namespace tfckpt::internal
