#include "store/rename_committer.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/erase.h"
#include "base/text.h"
#include "io/files.h"
#include "publish/removal.h"
#include "publish/staged_bundle.h"
#include "store/directory_lock.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class RenameCommitter final : public Committer {
 public:
  explicit RenameCommitter(RunDirectory directory)
      : directory_(std::move(directory)), fs_(*directory_.fs) {}

  absl::Status take_ownership(std::string_view stem) override {
    lock_.reset();
    ancestors_synced_ = false;
    TFCKPT_ASSIGN_OR_RETURN(lock_, DirectoryLock::take(directory_, stem));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> still_owns() override { return lock_ ? lock_->holds(directory_) : false; }

  Exclusion exclusion() const override {
    return lock_ && lock_->has_locks() ? Exclusion::kProbable : Exclusion::kNone;
  }

  absl::StatusOr<Run> load() override { return load_run_to_change(directory_); }
  const RunDirectory& view() const override { return directory_; }

  absl::Status clear_leftovers(Run& run, std::string_view stem) override {
    // Pending state files are left for remove_old_pending_states().
    const std::string ledger = base_name(directory_.ledger_path());
    remove_temporaries(run, [&](std::string_view target) {
      return target == ledger || has_stem(target.substr(0, target.rfind('.')), stem);
    });
    if (sync_in_doubt_ || (run.inventory.to_delete.empty() && run.inventory.replaced.empty())) {
      return absl::OkStatus();
    }
    // A process that was killed may have left a state file that is not yet durable.
    sync_in_doubt_ = true;
    TFCKPT_RETURN_IF_ERROR(sync());
    sync_in_doubt_ = false;
    // What cannot go now stays in the inventory, and goes after the commit.
    delete_given_up(run.inventory).IgnoreError();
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

  bool can_link() const override { return true; }

  absl::Status commit(const Run& run, CommitPlan plan, WrittenCheckpoint* written) override {
    if (written == nullptr) return commit_staged(run, std::move(plan), nullptr);
    // A long transfer gives time to a second writer that the locks did not keep out.
    if (has_moved_on(directory_, run) && still_owns().value_or(false))
      return run_has_changed(directory_);
    absl::StatusOr<StagedBundle> bundle =
        StagedBundle::stage(fs_, directory_.path_of(plan.name), std::move(written->part),
                            written->shard_count, written->meta);
    // A moved directory also explains a failure to stage.
    TFCKPT_ASSIGN_OR_RETURN(const bool owns, still_owns());
    if (!owns)
      return absl::AbortedError(cat(directory_.path, " was moved or replaced during the save"));
    TFCKPT_RETURN_IF_ERROR(bundle.status());
    return commit_staged(run, std::move(plan), &*bundle);
  }

  absl::Status commit_ledger(Inventory inventory) override {
    TFCKPT_RETURN_IF_ERROR(sync_ancestors(fs_, directory_.path));
    // The inventory may be that of a commit whose process did not live to sync it.
    TFCKPT_RETURN_IF_ERROR(sync());
    TFCKPT_RETURN_IF_ERROR(replace_ledger({std::move(inventory), "", {}, ""}));
    return sync();
  }

  absl::Status commit_state_file(std::string_view text) override {
    TFCKPT_RETURN_IF_ERROR(sync_ancestors(fs_, directory_.path));
    TFCKPT_RETURN_IF_ERROR(replace_file(fs_, directory_.state_path(),
                                        temporary_path(directory_.new_state_path()), text));
    return sync();
  }

 private:
  absl::Status sync() { return sync_directory(fs_, directory_.path); }

  // The new name is not yet durable on return.
  absl::Status replace_ledger(const Ledger& ledger) {
    const std::string path = directory_.ledger_path();
    return replace_file(fs_, path, temporary_path(path), encode_ledger(ledger));
  }

  // Removes the temporary files that were to become a file for which `is_target` holds.
  void remove_temporaries(const Run& run, absl::FunctionRef<bool(std::string_view)> is_target) {
    for (const std::string& file : run.files) {
      const std::string_view target = temporary_stem(file);
      if (!target.empty() && is_target(target)) fs_.remove(directory_.path_of(file)).IgnoreError();
    }
  }

  // Deletes the pending state files of earlier saves. Call it only after the new ledger is
  // durable, because the old one may still refer to one of them.
  void remove_old_pending_states(const Run& run) {
    const std::string state = base_name(directory_.new_state_path());
    remove_temporaries(run, [&](std::string_view target) { return target == state; });
  }

  // Steps 2 to 8.
  absl::Status commit_staged(const Run& run, CommitPlan plan, StagedBundle* bundle) {
    sync_in_doubt_ = true;
    // Whoever made, copied or moved the directory need not have synced its name.
    if (!ancestors_synced_) TFCKPT_RETURN_IF_ERROR(sync_ancestors(fs_, directory_.path));
    const std::string pending = temporary_path(directory_.new_state_path());
    TFCKPT_RETURN_IF_ERROR(write_new_file(fs_, pending, plan.state_text));
    if (absl::Status failure = sync(); !failure.ok()) {
      fs_.remove(pending).IgnoreError();
      return failure;
    }

    Ledger ledger{std::move(plan.before), base_name(pending), std::move(plan.after), ""};
    if (absl::Status failure = switch_state(run, ledger, bundle); !failure.ok()) {
      if (bundle != nullptr) bundle->discard();
      // Files that had the name before this save are not its to delete, unless it has replaced
      // them.
      const bool delete_new = plan.files == NewFiles::kFresh && bundle != nullptr &&
                              (bundle->published() || !plan.name_was_in_use);
      roll_back(std::move(ledger), plan.name, delete_new).IgnoreError();
      return failure;
    }
    TFCKPT_RETURN_IF_ERROR(sync());
    sync_in_doubt_ = false;
    ancestors_synced_ = true;

    const std::string prefix = directory_.path_of(ledger.if_committed.latest);
    absl::Status tidied = delete_given_up(ledger.if_committed);
    tidied.Update(replace_ledger({std::move(ledger.if_committed), "", {}, ""}));
    if (!tidied.ok()) {
      warn(prefix, " is safe, but tidying up after it failed and is left to the next save: ",
           tidied.message());
    }
    return absl::OkStatus();
  }

  // Steps 3 to 6, but for the last sync.
  absl::Status switch_state(const Run& run, const Ledger& ledger, StagedBundle* bundle) {
    TFCKPT_RETURN_IF_ERROR(replace_ledger(ledger));
    TFCKPT_RETURN_IF_ERROR(sync());
    remove_old_pending_states(run);
    if (bundle != nullptr) TFCKPT_RETURN_IF_ERROR(bundle->publish());
    return fs_.rename(directory_.path_of(ledger.pending_state), directory_.state_path());
  }

  // Undoes a commit that failed, as far as the disk allows. The pending state file goes last: until
  // then the ledger tells the next save what is left to undo.
  absl::Status roll_back(Ledger ledger, const std::string& name, bool delete_new_checkpoint) {
    const std::string pending = directory_.path_of(ledger.pending_state);
    // If that file is gone, the commit may have been made, whatever the rename said.
    TFCKPT_RETURN_IF_ERROR(fs_.stat(pending).status());
    if (delete_new_checkpoint) {
      TFCKPT_RETURN_IF_ERROR(delete_checkpoints(fs_, directory_.path, {name}).status());
      TFCKPT_RETURN_IF_ERROR(sync());
      // Whatever gets this name later, say by a copy, must not be deleted.
      erase_equal(ledger.inventory.to_delete, name);
    }
    TFCKPT_RETURN_IF_ERROR(replace_ledger({std::move(ledger.inventory), "", {}, ""}));
    TFCKPT_RETURN_IF_ERROR(sync());
    return fs_.remove(pending);
  }

  // Steps 7 and 8, and the old data of checkpoints that were saved over. Strikes what it deletes
  // out of the inventory. The state file that does without those files must be durable.
  absl::Status delete_given_up(Inventory& inventory) {
    TFCKPT_RETURN_IF_ERROR(delete_checkpoints(fs_, directory_.path, inventory.to_delete).status());
    inventory.to_delete.clear();
    for (; !inventory.replaced.empty(); inventory.replaced.pop_back()) {
      TFCKPT_RETURN_IF_ERROR(
          delete_stray_shards(fs_, directory_.path_of(inventory.replaced.back())));
    }
    return absl::OkStatus();
  }

  const RunDirectory directory_;
  FileSystem& fs_;
  std::optional<DirectoryLock> lock_;
  // An earlier commit has made the directory's own name durable.
  bool ancestors_synced_ = false;
  // A commit or a sync has failed, so the visible state file may not be the durable one.
  bool sync_in_doubt_ = false;
};

}  // namespace

std::unique_ptr<Committer> make_rename_committer(RunDirectory directory) {
  return std::make_unique<RenameCommitter>(std::move(directory));
}

}  // namespace tfckpt::internal
