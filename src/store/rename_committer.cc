#include "store/rename_committer.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/erase.h"
#include "base/text.h"
#include "io/files.h"
#include "os/file_system.h"
#include "publish/removal.h"
#include "publish/staged_bundle.h"
#include "store/directory_lock.h"
#include "store/ledger_file.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class RenameCommitter final : public Committer {
 public:
  RenameCommitter(RunDirectory directory, Role role)
      : directory_(std::move(directory)),
        fs_(*directory_.fs),
        owns_(role != Role::kAnnotator),
        ledger_(directory_, role) {}

  absl::Status take_ownership(std::string_view stem) override {
    if (!owns_) return check_no_first_release();
    lock_.reset();
    ancestors_synced_ = false;
    TFCKPT_ASSIGN_OR_RETURN(lock_, DirectoryLock::take(directory_, stem));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> still_owns() override { return lock_ ? lock_->holds(directory_) : false; }

  Exclusion exclusion() const override {
    return lock_ && lock_->has_locks() ? Exclusion::kProbable : Exclusion::kNone;
  }

  absl::StatusOr<Run> load() override {
    TFCKPT_ASSIGN_OR_RETURN(Run run,
                            load_run_to_change(directory_, std::exchange(written_state_, {})));
    ledger_.note_file_count(run.files.size());
    if (owns_) return run;
    // A Saver may commit meanwhile. The ledger is read last, so a second look that finds it the
    // same has seen the state file and the listing that go with it.
    TFCKPT_ASSIGN_OR_RETURN(Run again, load_run_to_change(directory_));
    if (again.ledger_bytes != run.ledger_bytes ||
        again.announced.has_value() != run.announced.has_value())
      return run_has_changed(directory_);
    return again;
  }

  const RunDirectory& view() const override { return directory_; }
  absl::Status tidying_error() const override { return tidied_; }

  absl::Status clear_leftovers(Run& run, std::string_view stem) override {
    // Pending state files are left for remove_old_pending_states().
    remove_temporaries(run, [&](std::string_view file, std::string_view target) {
      return ledger_.is_temporary(file) || has_stem(target.substr(0, target.rfind('.')), stem);
    });
    if (sync_in_doubt_ || (run.inventory.to_delete.empty() && run.inventory.replaced.empty())) {
      return absl::OkStatus();
    }
    // A process that was killed may have left a state file that is not yet durable.
    sync_in_doubt_ = true;
    TFCKPT_RETURN_IF_ERROR(sync());
    sync_in_doubt_ = false;
    // What cannot go now stays in the inventory, and goes after the commit.
    const absl::StatusOr<std::vector<std::string>> files = ledger_.stop_other_swaps();
    if (files.ok() && ledger_.read().value_or("") == run.ledger_bytes)
      delete_given_up(run.inventory, *files).IgnoreError();
    return absl::OkStatus();
  }

  absl::StatusOr<DataFiles> name_data_files(const Run& run, const std::string& name,
                                            int needed) override {
    DataFiles files{needed, {}};
    if (run.present.contains(name)) {
      TFCKPT_ASSIGN_OR_RETURN(files.shard_count, unused_shard_count(fs_, directory_.path_of(name),
                                                                    static_cast<size_t>(needed)));
    }
    for (int shard = 0; shard < needed; ++shard)
      files.to_write.push_back(temporary_data_path(name));
    return files;
  }

  absl::Status commit(const Run& run, CommitPlan plan, WrittenCheckpoint* written) override {
    if (written == nullptr) return commit_staged(run, std::move(plan), nullptr);
    // A long transfer gives time to a second writer that the locks did not keep out.
    if (has_moved_on(directory_, run) && still_owns().value_or(false))
      return run_has_changed(directory_);
    absl::Status staged;
    if (written->staged == nullptr) {
      absl::StatusOr<StagedBundle> bundle =
          StagedBundle::stage(fs_, directory_.path_of(plan.name), std::move(written->part),
                              written->shard_count, written->meta);
      staged = bundle.status();
      if (bundle.ok()) written->staged = std::make_unique<StagedBundle>(*std::move(bundle));
    }
    // A moved directory also explains a failure to stage.
    TFCKPT_ASSIGN_OR_RETURN(const bool owns, still_owns());
    if (!owns)
      return absl::AbortedError(cat(directory_.path, " was moved or replaced during the save"));
    TFCKPT_RETURN_IF_ERROR(staged);
    return commit_staged(run, std::move(plan), written->staged.get());
  }

  absl::Status commit_ledger(Run changed) override {
    TFCKPT_RETURN_IF_ERROR(sync_ancestors(fs_, directory_.path));
    // The inventory may be that of a commit whose process did not live to sync it.
    TFCKPT_RETURN_IF_ERROR(sync());
    Ledger ledger{take_inventory(changed), "", {}, ""};
    if (!owns_ && changed.announced) {
      ledger.pending_state = std::move(changed.announced->pending_state);
      ledger.if_committed = std::move(changed.announced->inventory);
    }
    const absl::Status swapped =
        ledger_.swap(changed.ledger_bytes, encode_ledger(ledger), [&](const auto& /*files*/) {
          TFCKPT_ASSIGN_OR_RETURN(const bool committed, is_committed(directory_, ledger));
          return committed ? run_has_changed(directory_) : check_no_first_release();
        });
    if (owns_ && is_run_has_changed(swapped)) ledger_.claim_next_turn();
    TFCKPT_RETURN_IF_ERROR(swapped);
    TFCKPT_RETURN_IF_ERROR(sync());
    // One that has started just now may have read the ledger before the swap.
    return check_no_first_release();
  }

  absl::Status commit_state_file(std::string_view text) override {
    TFCKPT_RETURN_IF_ERROR(sync_ancestors(fs_, directory_.path));
    TFCKPT_RETURN_IF_ERROR(replace_file(fs_, directory_.state_path(),
                                        temporary_path(directory_.new_state_path()), text));
    return sync();
  }

 private:
  absl::Status sync() { return sync_directory(fs_, directory_.path); }

  // A Saver of release 0.1 writes the ledger as it was when its save began.
  absl::Status check_no_first_release() const {
    if (owns_ || directory_.fs != posix_file_system() ||
        !os::is_locked_by_first_release(directory_.state_lock_path()))
      return absl::OkStatus();
    return absl::FailedPreconditionError(
        cat("a Saver of tfckpt 0.1 owns ", directory_.state_path(),
            ", and would overwrite this change; stop that job, or build it with this release"));
  }

  // Removes the temporary files for which `matches` holds, given the name that they were to get.
  void remove_temporaries(
      const Run& run,
      absl::FunctionRef<bool(std::string_view file, std::string_view target)> matches) {
    for (const std::string& file : run.files) {
      const std::string_view target = temporary_stem(file);
      if (!target.empty() && matches(file, target))
        fs_.remove(directory_.path_of(file)).IgnoreError();
    }
  }

  // Deletes the pending state files of earlier saves. Call it only after the new ledger is
  // durable, because the old one may still refer to one of them.
  void remove_old_pending_states(const Run& run) {
    const std::string state = base_name(directory_.new_state_path());
    remove_temporaries(
        run, [&](std::string_view /*file*/, std::string_view target) { return target == state; });
  }

  // Steps 2 to 8.
  absl::Status commit_staged(const Run& run, CommitPlan plan, StagedBundle* bundle) {
    sync_in_doubt_ = true;
    // Whoever made, copied or moved the directory need not have synced its name.
    if (!ancestors_synced_) TFCKPT_RETURN_IF_ERROR(sync_ancestors(fs_, directory_.path));
    const std::string pending = temporary_path(directory_.new_state_path());
    TFCKPT_RETURN_IF_ERROR(write_new_file(fs_, pending, plan.state_file.text));
    written_state_ = std::move(plan.state_file);
    if (absl::Status failure = sync(); !failure.ok()) {
      fs_.remove(pending).IgnoreError();
      return failure;
    }

    Ledger ledger{std::move(plan.before), base_name(pending), std::move(plan.after), ""};
    const std::string announcement = encode_ledger(ledger);
    absl::Status failure = ledger_.swap(run.ledger_bytes, announcement);
    if (is_run_has_changed(failure)) {
      ledger_.claim_next_turn();
      // On NFS the swap may have been made after all, and an annotator's on top of it.
      roll_back(ledger.pending_state, plan.name, /*delete_new_checkpoint=*/false).IgnoreError();
      return failure;
    }
    if (failure.ok()) failure = switch_state(run, pending, bundle);
    if (!failure.ok()) {
      if (bundle != nullptr) bundle->discard();
      // Files that had the name before this save are not its to delete, unless it has replaced
      // them.
      const bool delete_new = plan.files == NewFiles::kFresh && bundle != nullptr &&
                              (bundle->published() || !plan.name_was_in_use);
      roll_back(ledger.pending_state, plan.name, delete_new).IgnoreError();
      return failure;
    }
    TFCKPT_RETURN_IF_ERROR(sync());
    sync_in_doubt_ = false;
    ancestors_synced_ = true;

    const std::string prefix = directory_.path_of(ledger.if_committed.latest);
    tidied_ = tidy_up(run, std::move(ledger), announcement);
    if (!tidied_.ok() && !is_run_has_changed(tidied_)) {
      warn(prefix, " is safe, but tidying up after it failed and is left to the next save: ",
           tidied_.message());
    }
    return absl::OkStatus();
  }

  // The sync of step 3, and steps 4 to 6 but for the last sync.
  absl::Status switch_state(const Run& run, const std::string& pending, StagedBundle* bundle) {
    TFCKPT_RETURN_IF_ERROR(sync());
    remove_old_pending_states(run);
    if (bundle != nullptr) TFCKPT_RETURN_IF_ERROR(bundle->publish());
    return fs_.rename(pending, directory_.state_path());
  }

  // Undoes a commit that failed, as far as the disk allows. The pending state file goes last: until
  // then the ledger tells the next save what is left to undo.
  absl::Status roll_back(const std::string& pending_state, const std::string& name,
                         bool delete_new_checkpoint) {
    const std::string pending = directory_.path_of(pending_state);
    // If that file is gone, the commit may have been made, whatever the rename said.
    TFCKPT_RETURN_IF_ERROR(fs_.stat(pending).status());
    TFCKPT_ASSIGN_OR_RETURN(const std::string found, ledger_.read());
    absl::StatusOr<Ledger> ledger = decode_ledger(found);
    if (!ledger.ok() || ledger->pending_state != pending_state) return fs_.remove(pending);
    if (delete_new_checkpoint) {
      TFCKPT_RETURN_IF_ERROR(delete_checkpoints(fs_, directory_.path, {name}).status());
      TFCKPT_RETURN_IF_ERROR(sync());
      // Whatever gets this name later, say by a copy, must not be deleted.
      erase_equal(ledger->inventory.to_delete, name);
    }
    TFCKPT_RETURN_IF_ERROR(
        ledger_.swap(found, encode_ledger({std::move(ledger->inventory), "", {}, ""})));
    TFCKPT_RETURN_IF_ERROR(sync());
    return fs_.remove(pending);
  }

  // Steps 7 and 8, and the ledger without them, after the commit that `ledger` announced in
  // `bytes`.
  absl::Status tidy_up(const Run& run, Ledger ledger, const std::string& bytes) {
    Inventory given_up;
    given_up.to_delete.swap(ledger.if_committed.to_delete);
    given_up.replaced.swap(ledger.if_committed.replaced);
    bool deleted = false;
    // The swap stops all others and looks at the ledger, which is just what deleting needs.
    const absl::Status swapped =
        ledger_.swap(bytes, encode_ledger({std::move(ledger.if_committed), "", {}, ""}),
                     [&](const std::vector<std::string>& files) {
                       deleted = true;
                       return delete_given_up(given_up, files.empty() ? run.files : files);
                     });
    if (deleted) return swapped;

    // An annotator has been at work, or the disk has no room for a ledger until these are gone.
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> files, ledger_.stop_other_swaps());
    TFCKPT_ASSIGN_OR_RETURN(const std::string found, ledger_.read());
    TFCKPT_ASSIGN_OR_RETURN(Ledger now, decode_ledger(found));
    if (!now.pending_state.empty() && now.pending_state != ledger.pending_state) return swapped;
    Inventory& inventory = now.pending_state.empty() ? now.inventory : now.if_committed;
    TFCKPT_RETURN_IF_ERROR(delete_given_up(inventory, files));
    return ledger_.swap(found, encode_ledger({std::move(inventory), "", {}, ""}));
  }

  // Deletes what the inventory gives up, and the old data of checkpoints that were saved over, and
  // strikes them out. The state file that does without those files must be durable.
  absl::Status delete_given_up(Inventory& inventory, const std::vector<std::string>& files) {
    TFCKPT_RETURN_IF_ERROR(
        delete_checkpoints(fs_, directory_.path, inventory.to_delete, files).status());
    inventory.to_delete.clear();
    for (; !inventory.replaced.empty(); inventory.replaced.pop_back()) {
      TFCKPT_RETURN_IF_ERROR(
          delete_stray_shards(fs_, directory_.path_of(inventory.replaced.back())));
    }
    return absl::OkStatus();
  }

  const RunDirectory directory_;
  FileSystem& fs_;
  // False for an annotator.
  const bool owns_;
  LedgerFile ledger_;
  std::optional<DirectoryLock> lock_;
  // What the next load() will most likely find.
  PrintedState written_state_;
  absl::Status tidied_;
  // An earlier commit has made the directory's own name durable.
  bool ancestors_synced_ = false;
  // A commit or a sync has failed, so the visible state file may not be the durable one.
  bool sync_in_doubt_ = false;
};

}  // namespace

std::unique_ptr<Committer> make_rename_committer(RunDirectory directory, Role role) {
  return std::make_unique<RenameCommitter>(std::move(directory), role);
}

}  // namespace tfckpt::internal
