#include "store/bucket/conditional_committer.h"

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/erase.h"
#include "base/hash_table.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "io/bucket/requests.h"
#include "io/files.h"
#include "io/path.h"
#include "store/bucket/cleaner.h"
#include "store/bucket/cleanup_plan.h"
#include "store/bucket/control_files.h"
#include "store/bucket/folder_snapshot.h"
#include "store/bucket/probe.h"
#include "store/bucket/reservation.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// The numbers in the comments are the steps of conditional_committer.h.
class ConditionalCommitter final : public Committer {
 public:
  ConditionalCommitter(const RunDirectory& directory, Role role)
      : role_(role),
        snapshot_(std::make_shared<FolderSnapshot>(directory)),
        view_{snapshot_, directory.path, directory.latest_filename, /*in_bucket=*/true},
        cleaner_(snapshot_->url()) {}

  // Leaves a ledger with no finished work in it, or a checkpoint that is copied back later would
  // be deleted again.
  ~ConditionalCommitter() override {
    cleaner_.finish();
    if (!committed_) return;
    unless_out_of_memory([&] {
      strike_out(cleaner_.take_cleared(), *committed_);
      return control_->swap_ledger({std::move(*committed_), "", {}, ""});
    }).IgnoreError();
  }

  absl::Status take_ownership(std::string_view stem) override {
    stem_ = stem;
    TFCKPT_ASSIGN_OR_RETURN(store_, store_of(snapshot_->url()));
    TFCKPT_RETURN_IF_ERROR(check_heeds_conditions(*store_, snapshot_->url()));
    control_.emplace(store_, snapshot_, view_, role_);
    return role_ == Role::kSaver ? control_->take_over() : absl::OkStatus();
  }

  // load() finds out, in the same round trip.
  absl::StatusOr<bool> still_owns() override { return true; }
  Exclusion exclusion() const override {
    return store_->settings().single_writer ? Exclusion::kProbable : Exclusion::kCertain;
  }
  bool was_taken_over() const override { return control_ && control_->was_taken_over(); }
  const RunDirectory& view() const override { return view_; }
  void finish_deleting() override { cleaner_.finish(); }

  // Step 1.
  absl::StatusOr<Run> load() override {
    cleared_.merge(cleaner_.take_cleared());
    committed_.reset();
    looked_since_reserving_ = true;
    TFCKPT_RETURN_IF_ERROR(control_->look());
    TFCKPT_ASSIGN_OR_RETURN(Run run, load_run_to_change(view_));

    std::set<std::string> done = cleared_;
    for (const auto* names : {&run.inventory.to_delete, &run.inventory.replaced}) {
      for (const std::string& name : *names) {
        if (!run.present.contains(name)) done.insert(name);
      }
    }
    strike_out(done, run.inventory);
    if (role_ == Role::kSaver && run.inventory.records.empty()) give_up_failed_first_saves(run);
    being_deleted_ = {run.inventory.to_delete.begin(), run.inventory.to_delete.end()};
    return run;
  }

  // A bucket does not fill up, and only a commit proves that what was listed is not a later job's.
  absl::Status clear_leftovers(Run& /*run*/, std::string_view /*stem*/) override {
    return absl::OkStatus();
  }

  // Step 2. The caller then takes step 3.
  absl::StatusOr<DataFiles> name_data_files(const Run& /*run*/, const std::string& name,
                                            int needed) override {
    if (cleaner_.is_busy_with(name)) cleaner_.finish();
    DataFiles files;
    TFCKPT_ASSIGN_OR_RETURN(files.shard_count,
                            reserve_shard_count(*store_, view_, *snapshot_, name, needed));
    looked_since_reserving_ = false;
    for (int shard = 0; shard < needed; ++shard)
      files.to_write.push_back(shard_path(name, shard, files.shard_count));
    return files;
  }

  absl::Status commit(const Run& /*run*/, CommitPlan plan, WrittenCheckpoint* written) override {
    const std::string name = plan.name;
    TFCKPT_RETURN_IF_ERROR(check_none_being_deleted(plan.after, written ? name : ""));
    std::string index;
    std::optional<Reservation> own;
    if (written != nullptr) {
      own = Reservation{name, written->shard_count};
      TFCKPT_RETURN_IF_ERROR(check_data_is_still_there(*written));
      TFCKPT_ASSIGN_OR_RETURN(index, encode_index(written->part, written->shard_count));
      TFCKPT_RETURN_IF_ERROR(write_empty_shards(name, *written));
    }

    // Steps 4, 5 and 6.
    TFCKPT_RETURN_IF_ERROR(swap_ledger({std::move(plan.before), unique_token(), plan.after, ""}));
    if (written != nullptr) TFCKPT_RETURN_IF_ERROR(publish(name, std::move(index), written->meta));
    TFCKPT_RETURN_IF_ERROR(control_->commit_announced(plan.state_file.text));
    control_->drop_claim();

    // Only a visitor that prunes has taken a stem.
    if (stem_.empty()) return absl::OkStatus();
    cleaner_.start(store_, role_ == Role::kSaver
                               ? plan_cleanup(view_, stem_, snapshot_->objects(), plan.after, own)
                               : plan_deletions(view_, stem_, snapshot_->objects(), plan.after));
    committed_ = std::move(plan.after);
    return absl::OkStatus();
  }

  absl::Status commit_ledger(Run changed) override {
    Inventory inventory = take_inventory(changed);
    TFCKPT_RETURN_IF_ERROR(check_none_being_deleted(inventory, ""));
    TFCKPT_RETURN_IF_ERROR(swap_ledger({inventory, "", {}, ""}));
    control_->drop_claim();
    if (role_ == Role::kSaver) committed_ = std::move(inventory);
    return absl::OkStatus();
  }

  absl::Status commit_state_file(std::string_view text) override {
    committed_.reset();
    TFCKPT_RETURN_IF_ERROR(control_->look());
    return control_->swap_state_file(text);
  }

 private:
  absl::Status swap_ledger(Ledger ledger) {
    TFCKPT_RETURN_IF_ERROR(control_->swap_ledger(std::move(ledger)));
    cleared_.clear();
    return absl::OkStatus();
  }

  // Takes finished work out of the inventory's lists. A name that is still reserved stays to be
  // deleted, because an index of that name may yet arrive.
  void strike_out(const std::set<std::string>& done, Inventory& inventory) const {
    const std::set<std::string> reserved = reserved_checkpoints(view_, snapshot_->objects());
    erase_where(inventory.to_delete, [&](const std::string& name) {
      return done.count(name) != 0 && reserved.count(name) == 0;
    });
    erase_where(inventory.replaced, [&](const std::string& name) { return done.count(name) != 0; });
  }

  // Nothing is deleted before a run's first commit, so the data of saves that failed piles up. It
  // must not pass for checkpoints that have lost their indexes, which would forbid a fresh start.
  void give_up_failed_first_saves(Run& run) const {
    const HashSet<std::string> known = run.known_names();
    for (const std::string& name : reserved_checkpoints(view_, snapshot_->objects())) {
      if (!known.contains(name) && snapshot_->objects().count(index_path(name)) == 0)
        run.inventory.to_delete.push_back(name);
    }
  }

  // A Saver may be deleting these at this very moment, so they cannot be taken back.
  absl::Status check_none_being_deleted(const Inventory& inventory,
                                        const std::string& except) const {
    for (const CheckpointRecord& record : inventory.records) {
      if (record.name == except || !being_deleted_.contains(record.name)) continue;
      return absl::NotFoundError(
          cat(view_.path_of(record.name),
              " is being deleted, since retention has given it up or its save never committed"));
    }
    return absl::OkStatus();
  }

  // A commit is planned anew when the run has changed, and the change may be the folder's deletion.
  absl::Status check_data_is_still_there(const WrittenCheckpoint& written) const {
    if (!looked_since_reserving_) return absl::OkStatus();
    for (const std::string& path : written.part.shards) {
      if (snapshot_->objects().count(base_name(path)) != 0) continue;
      return absl::AbortedError(
          cat(view_.path_of(base_name(path)), " was deleted during its save; save again"));
    }
    return absl::OkStatus();
  }

  // The reserved shard count may be higher than the data needed.
  absl::Status write_empty_shards(const std::string& name, const WrittenCheckpoint& written) {
    const size_t first = written.part.shards.size();
    return request_all(*store_, static_cast<size_t>(written.shard_count) - first, [&](size_t i) {
      const std::string shard = shard_path(name, static_cast<int>(first + i), written.shard_count);
      return swap_object(*store_, snapshot_->key_of(shard), {}, kAbsent).status();
    });
  }

  // Swaps the index, and writes any `.meta` in the same round trip.
  absl::Status publish(const std::string& name, std::string index,
                       const std::optional<std::string>& meta) {
    return request_all(*store_, meta ? 2 : 1, [&](size_t task) {
      if (task == 0) return control_->swap(index_path(name), std::move(index));
      return store_
          ->put(snapshot_->key_of(meta_path(name)), payload_of(bytes_of(*meta)), std::nullopt)
          .status();
    });
  }

  const Role role_;
  const std::shared_ptr<FolderSnapshot> snapshot_;
  const RunDirectory view_;
  // These three are set by take_ownership().
  std::string stem_;
  std::shared_ptr<ObjectStore> store_;
  std::optional<ControlFiles> control_;

  // Whether the snapshot is later than the data of the save that is under way.
  bool looked_since_reserving_ = false;
  // As of the last load().
  HashSet<std::string> being_deleted_;
  // What the cleaner has finished, and the stored ledger may still list.
  std::set<std::string> cleared_;
  // The inventory, if the last thing that this Saver did was to commit it.
  std::optional<Inventory> committed_;
  Cleaner cleaner_;
};

}  // namespace

std::unique_ptr<Committer> make_conditional_committer(const RunDirectory& directory, Role role) {
  return std::make_unique<ConditionalCommitter>(directory, role);
}

}  // namespace tfckpt::internal
