#include "store/annotations.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/spelling.h"
#include "store/lineage.h"
#include "store/retention.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

bool is_among(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

void edit_record(Inventory& inventory, const std::string& name, RecordEdit edit) {
  edit(*inventory.find(name), inventory.lineage);
  rank_again(inventory, split_number(name).stem);
}

// Whether an announced commit brings other values under the name of an older checkpoint.
bool is_being_saved_over(const Run& run, const std::string& name) {
  return run.announced && name != run.latest && is_among(run.announced->inventory.replaced, name) &&
         is_among(run.inventory.replaced, name);
}

absl::Status check_not_given_up(const RunDirectory& view, const Run& run, const std::string& name) {
  // Without a record it may have been pruned, and forgotten, since the caller saw it.
  TFCKPT_ASSIGN_OR_RETURN(const bool is_there, run.find(name) != nullptr
                                                   ? run.present.contains(name)
                                                   : has_checkpoint(*view.fs, view.path_of(name)));
  if (is_there && !is_among(run.inventory.to_delete, name)) return absl::OkStatus();
  return absl::NotFoundError(
      cat(view.path_of(name), is_there ? " is being deleted" : " has been deleted",
          ", since retention has given it up or its save never committed. "
          "SaverOptions::hold_until_metric keeps checkpoints until they are evaluated"));
}

// A random time that grows with the attempts, so that annotators who collide do not do so again.
void pause_before(int attempt) {
  const auto most = static_cast<size_t>(std::min(attempt, 50)) * 1000;
  std::this_thread::sleep_for(
      std::chrono::microseconds(std::hash<std::string>()(unique_token()) % most));
}

}  // namespace

void set_pin(CheckpointRecord& record, Lineage& lineage, bool pinned) {
  record.pinned = pinned;
  if (pinned) {
    ++record.revision;
  } else {
    note_unpin(lineage, record.name);
  }
}

absl::Status commit_edit(Committer& committer, Run run, const std::string& name, RecordEdit edit) {
  if (run.find(name) == nullptr) adopt(committer.view(), name, run.inventory);
  if (run.announced) {
    Inventory& after = run.announced->inventory;
    if (after.find(name) == nullptr) {
      // It stays through that commit, and the next one decides over it.
      adopt(committer.view(), name, after);
      (*after.find(name) = *run.find(name)).listed = false;
    }
    edit_record(after, name, edit);
  }
  edit_record(run.inventory, name, edit);
  return committer.commit_ledger(std::move(run));
}

absl::Status edit_beside_saver(const RunDirectory& place, const std::string& name, bool adopts,
                               RecordEdit edit) {
  std::unique_ptr<Committer> committer = committer_for(place, Role::kAnnotator);
  TFCKPT_RETURN_IF_ERROR(committer->take_ownership(""));
  bool is_alone = false;
  const auto try_once = [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(Run run, committer->load());
    if (!is_alone && is_being_saved_over(run, name)) {
      // Only the locks can tell whether that save is still alive.
      is_alone = true;
      committer = committer_for(place, Role::kVisitor);
      TFCKPT_RETURN_IF_ERROR(annotate(committer->take_ownership(""),
                                      cat(place.path_of(name), " is being saved over")));
      return run_has_changed(place);
    }
    TFCKPT_RETURN_IF_ERROR(
        check_spelling(*place.fs, place.path, run.files, NameOf::kCheckpoint, name));
    TFCKPT_RETURN_IF_ERROR(check_no_other_run_has(place, run, name));
    if (!adopts && run.find(name) == nullptr) return absl::OkStatus();
    TFCKPT_RETURN_IF_ERROR(check_not_given_up(committer->view(), run, name));
    return commit_edit(*committer, std::move(run), name, edit);
  };
  int attempt = 0;
  // A Saver has precedence, and may save without a pause.
  constexpr int kMostAttempts = 400;
  return retry_if_changed(
      [&] {
        if (attempt++ > 0) pause_before(attempt);
        return try_once();
      },
      kMostAttempts);
}

bool take_annotations(CheckpointRecord& own, Lineage& own_lineage, const CheckpointRecord& other,
                      const Lineage& other_lineage) {
  // A pin that the other copy had not heard of has the higher revision.
  const bool unpins = own.pinned && !other.pinned && other.revision >= own.revision &&
                      has_new_unpin(other_lineage, own_lineage, own.name);
  if (unpins) {
    own.pinned = false;
    for (const std::string& unpin : other_lineage.unpins) {
      if (base_name(unpin) == own.name && !is_among(own_lineage.unpins, unpin))
        own_lineage.unpins.push_back(unpin);
    }
  }
  bool learns = false;
  for (const auto& [metric, value] : other.metrics) {
    const auto [entry, is_new] = own.metrics.emplace(metric, value);
    const bool same = entry->second == value || (std::isnan(entry->second) && std::isnan(value));
    learns |= is_new || (!same && other.revision > own.revision);
    if (other.revision > own.revision) entry->second = value;
  }
  own.revision = std::max(own.revision, other.revision);
  return unpins || learns;
}

absl::Status check_no_other_run_has(const RunDirectory& place, const Run& run,
                                    const std::string& name) {
  if (run.find(name) != nullptr) return absl::OkStatus();
  for (const std::string& file : run.files) {
    RunDirectory other = place;
    other.latest_filename = state_file_of_ledger(file);
    if (other.latest_filename.empty() || other.latest_filename == place.latest_filename) continue;
    TFCKPT_ASSIGN_OR_RETURN(const Run theirs, load_run(other));
    if (theirs.find(name) == nullptr) continue;
    return absl::FailedPreconditionError(
        cat(place.path_of(name), " belongs to the run whose state file is ",
            quote(other.latest_filename), "; give that as latest_filename"));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
