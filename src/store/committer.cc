#include "store/committer.h"

#include <utility>

#include "base/text.h"
#include "locate/spelling.h"
#include "store/bucket/cleanup_plan.h"
#include "store/bucket/conditional_committer.h"
#include "store/rename_committer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

namespace {

// Marks a status as run_has_changed().
constexpr char kChangedMark[] = "tfckpt/run-has-changed";

}  // namespace

absl::Status run_has_changed(const RunDirectory& directory) {
  absl::Status status = absl::AbortedError(
      cat("somebody else keeps changing ", directory.state_path(), " or its ledger"));
  status.SetPayload(kChangedMark, absl::Cord());
  return status;
}

bool is_run_has_changed(const absl::Status& status) {
  return status.GetPayload(kChangedMark).has_value();
}

absl::Status retry_if_changed(absl::FunctionRef<absl::Status()> load_plan_and_commit,
                              int most_attempts) {
  for (int attempt = 1;; ++attempt) {
    absl::Status status = load_plan_and_commit();
    if (!status.ErasePayload(kChangedMark) || attempt == most_attempts) return status;
  }
}

std::unique_ptr<Committer> committer_for(const RunDirectory& directory, Role role) {
  if (directory.in_bucket) return make_conditional_committer(directory, role);
  return make_rename_committer(directory, role);
}

bool may_delete_left_behind(const RunDirectory& directory, const Run& run,
                            const std::string& name) {
  return !directory.in_bucket || has_passed(run.latest, name);
}

absl::StatusOr<Run> load_run_to_change(const RunDirectory& directory, PrintedState known) {
  TFCKPT_ASSIGN_OR_RETURN(Run run, load_run(directory, std::move(known)));
  if (absl::IsFailedPrecondition(run.state.status())) return run.state.status();
  if (!run.present.contains(directory.latest_filename)) {
    TFCKPT_RETURN_IF_ERROR(check_spelling(*directory.fs, directory.path, run.files, NameOf::kFile,
                                          directory.latest_filename));
  }
  if (!absl::IsFailedPrecondition(run.ledger_status)) return run;
  return absl::FailedPreconditionError(
      cat(run.ledger_status.message(),
          ". Upgrade tfckpt, or delete that file and lose the run's pins and metrics. A Restorer "
          "can read the checkpoints as they are"));
}

std::string damaged_ledger_warning(const Run& run) {
  return cat(run.ledger_status.message(),
             "; its pins and metrics are lost, so the checkpoints there now will all be kept");
}

}  // namespace tfckpt::internal
