#include "store/bucket/conditional_committer.h"

#include <algorithm>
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
#include "format/run/state_file.h"
#include "io/bucket/requests.h"
#include "io/files.h"
#include "store/bucket/cleaner.h"
#include "store/bucket/cleanup_plan.h"
#include "store/bucket/folder_snapshot.h"
#include "store/bucket/probe.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A step that is saved again takes a higher shard count each time, so that a late removal of its
// earlier data finds nothing. After so many, it goes back to the lowest that is free.
constexpr int kMostExtraShards = 16;

class ConditionalCommitter final : public Committer {
 public:
  ConditionalCommitter(const RunDirectory& directory, Role role)
      : role_(role),
        snapshot_(std::make_shared<FolderSnapshot>(directory)),
        view_{snapshot_, directory.path, directory.latest_filename},
        ledger_name_(base_name(directory.ledger_path())),
        cleaner_(snapshot_->url()) {}

  // Leaves a ledger with no finished work in it, or a checkpoint that is copied back later would
  // be deleted again.
  ~ConditionalCommitter() override {
    cleaner_.finish();
    if (!committed_) return;
    unless_out_of_memory([&] {
      strike_out(cleaner_.take_cleared(), *committed_);
      return swap(ledger_name_, encode_ledger({std::move(*committed_), "", {}, writer_}));
    }).IgnoreError();
  }

  absl::Status take_ownership(std::string_view stem) override {
    stem_ = stem;
    TFCKPT_ASSIGN_OR_RETURN(store_, store_of(snapshot_->url()));
    TFCKPT_RETURN_IF_ERROR(check_heeds_conditions(*store_, snapshot_->url()));
    return role_ == Role::kSaver ? take_over() : absl::OkStatus();
  }

  // load() finds out, in the same round trip.
  absl::StatusOr<bool> still_owns() override { return true; }
  Exclusion exclusion() const override {
    return store_->settings().single_writer ? Exclusion::kProbable : Exclusion::kCertain;
  }
  bool was_taken_over() const override { return !check_not_taken_over().ok(); }
  bool can_link() const override { return false; }
  const RunDirectory& view() const override { return view_; }
  void finish_deleting() override { cleaner_.finish(); }

  absl::StatusOr<Run> load() override {
    cleared_.merge(cleaner_.take_cleared());
    TFCKPT_RETURN_IF_ERROR(look());
    if (role_ == Role::kSaver && !ledger_.ok() && !absl::IsFailedPrecondition(ledger_.status())) {
      warn("the ledger of ", view_.path,
           " was deleted or damaged during the run; claiming the run again");
      TFCKPT_RETURN_IF_ERROR(take_over());
    }
    TFCKPT_RETURN_IF_ERROR(check_not_taken_over());
    TFCKPT_ASSIGN_OR_RETURN(Run run, load_run_to_change(view_));

    std::set<std::string> done = cleared_;
    for (const auto* names : {&run.inventory.to_delete, &run.inventory.replaced}) {
      for (const std::string& name : *names) {
        if (!run.present.contains(name)) done.insert(name);
      }
    }
    strike_out(done, run.inventory);
    being_deleted_ = {run.inventory.to_delete.begin(), run.inventory.to_delete.end()};
    return run;
  }

  // A bucket does not fill up, and only a commit proves that what was listed is not a later job's.
  absl::Status clear_leftovers(Run& /*run*/, std::string_view /*stem*/) override {
    return absl::OkStatus();
  }

  absl::StatusOr<DataFiles> name_data_files(const Run& /*run*/, const std::string& name,
                                            int needed) override {
    if (cleaner_.is_busy_with(name)) cleaner_.finish();
    std::set<int> taken = {0};
    for (const auto& [object, info] : snapshot_->objects()) {
      if (const auto reserved = parse_reservation(view_, object);
          reserved && reserved->checkpoint == name)
        taken.insert(reserved->shard_count);
      if (!starts_with(object, name)) continue;
      if (const auto file = parse_checkpoint_file(object); file && file->prefix == name)
        taken.insert(file->shard_count);
    }

    DataFiles files{*taken.rbegin() < needed + kMostExtraShards
                        ? std::max(needed, *taken.rbegin() + 1)
                        : needed,
                    {}};
    for (int refusals = 0;; ++files.shard_count) {
      if (taken.count(files.shard_count) != 0) continue;
      const absl::Status reserved =
          swap_object(*store_, key_of(reservation_name(view_, {name, files.shard_count})),
                      bytes_of(unique_token()), kAbsent)
              .status();
      if (reserved.ok()) break;
      if (!absl::IsAlreadyExists(reserved) || ++refusals == kMostExtraShards) return reserved;
    }
    for (int shard = 0; shard < needed; ++shard)
      files.to_write.push_back(shard_path(name, shard, files.shard_count));
    return files;
  }

  absl::Status commit(const Run& /*run*/, CommitPlan plan, WrittenCheckpoint* written) override {
    const std::string name = plan.name;
    TFCKPT_RETURN_IF_ERROR(check_none_being_deleted(plan.after, written ? name : ""));
    std::string index;
    if (written != nullptr) {
      TFCKPT_ASSIGN_OR_RETURN(index, encode_index(written->part.pieces, written->shard_count));
      TFCKPT_RETURN_IF_ERROR(write_empty_shards(name, *written));
    }
    const bool is_first = snapshot_->content_of(view_.latest_filename) == nullptr;
    const std::string token = unique_token();
    Ledger ledger{std::move(plan.before), token, std::move(plan.after), ""};
    TFCKPT_RETURN_IF_ERROR(swap_ledger(ledger));
    if (written != nullptr) TFCKPT_RETURN_IF_ERROR(publish(name, std::move(index), written->meta));
    TFCKPT_RETURN_IF_ERROR(swap(view_.latest_filename, with_mark(plan.state_text, token, token)));
    // There was no state file for a later opener to swap, so only the ledger can tell of one.
    if (is_first) {
      const absl::StatusOr<ObjectInfo> now = store_->head(key_of(ledger_name_));
      if (!now.ok() && !absl::IsNotFound(now.status())) return now.status();
      if (!now.ok() || now->version != snapshot_->version_of(ledger_name_))
        return run_has_changed(view_);
    }

    if (role_ != Role::kSaver) return absl::OkStatus();
    std::optional<Reservation> own;
    if (written != nullptr) own = Reservation{name, written->shard_count};
    cleaner_.start(store_,
                   plan_cleanup(view_, stem_, snapshot_->objects(), ledger.if_committed, own));
    committed_ = std::move(ledger.if_committed);
    return absl::OkStatus();
  }

  absl::Status commit_ledger(Inventory inventory) override {
    TFCKPT_RETURN_IF_ERROR(check_none_being_deleted(inventory, ""));
    Ledger ledger{std::move(inventory), "", {}, ""};
    TFCKPT_RETURN_IF_ERROR(swap_ledger(ledger));
    if (role_ == Role::kSaver) committed_ = std::move(ledger.inventory);
    return absl::OkStatus();
  }

  absl::Status commit_state_file(std::string_view text) override {
    TFCKPT_RETURN_IF_ERROR(look());
    TFCKPT_ASSIGN_OR_RETURN(const std::string commit, committed_token());
    return swap(view_.latest_filename, with_mark(text, commit, unique_token()));
  }

 private:
  std::string key_of(const std::string& name) const { return snapshot_->url().folder() + name; }

  absl::Status look() {
    committed_.reset();
    TFCKPT_RETURN_IF_ERROR(snapshot_->look(store_, /*in_order=*/role_ == Role::kVisitor));
    const std::string* const bytes = snapshot_->content_of(ledger_name_);
    ledger_ = bytes != nullptr ? decode_ledger(*bytes) : absl::NotFoundError("");
    return absl::OkStatus();
  }

  // Writes an object of the folder if it is still as the snapshot has it.
  absl::Status swap(const std::string& name, std::string content) {
    absl::StatusOr<std::string> version =
        swap_object(*store_, key_of(name), bytes_of(content), snapshot_->version_of(name));
    if (absl::IsAlreadyExists(version.status())) return run_has_changed(view_);
    TFCKPT_RETURN_IF_ERROR(version.status());
    snapshot_->note_written(name, std::move(content), *std::move(version));
    return absl::OkStatus();
  }

  // The token of the ledger's commit if that has been made, and otherwise "".
  absl::StatusOr<std::string> committed_token() const {
    if (!ledger_.ok()) return "";
    TFCKPT_ASSIGN_OR_RETURN(const bool made, is_committed(view_, *ledger_));
    return made ? ledger_->pending_state : "";
  }

  // Swaps the state file for one that says the same, so that no commit under way can be made.
  absl::Status stop_pending_commits() {
    const std::string* const text = snapshot_->content_of(view_.latest_filename);
    if (text == nullptr) return absl::OkStatus();
    TFCKPT_ASSIGN_OR_RETURN(const std::string commit, committed_token());
    // An edited file may be in an encoding that a mark cannot be added to.
    const absl::StatusOr<CheckpointState> state = parse_state_file(*text);
    return swap(view_.latest_filename,
                with_mark(state.ok() ? print_state_file(*state) : *text, commit, unique_token()));
  }

  // Keeps the token of the Saver that owns the run.
  absl::Status swap_ledger(Ledger& ledger) {
    // A commit that the old ledger announces must not be made once that ledger is gone.
    TFCKPT_ASSIGN_OR_RETURN(const std::string commit, committed_token());
    if (ledger_.ok() && ledger_->pending_state != commit)
      TFCKPT_RETURN_IF_ERROR(stop_pending_commits());
    if (ledger_.ok()) ledger.writer = ledger_->writer;
    TFCKPT_RETURN_IF_ERROR(swap(ledger_name_, encode_ledger(ledger)));
    cleared_.clear();
    return absl::OkStatus();
  }

  absl::Status take_over() {
    TFCKPT_RETURN_IF_ERROR(retry_if_changed([&]() -> absl::Status {
      TFCKPT_RETURN_IF_ERROR(look());
      TFCKPT_ASSIGN_OR_RETURN(Run run, load_run_to_change(view_));
      if (!run.ledger_status.ok()) warn(damaged_ledger_warning(run));
      // Whether a pending commit is made stays open until the state file has been swapped.
      Ledger ledger = ledger_.ok() ? *ledger_ : Ledger{std::move(run.inventory), "", {}, ""};
      ledger.writer = writer_;
      return swap(ledger_name_, encode_ledger(ledger));
    }));
    return retry_if_changed([&]() -> absl::Status {
      TFCKPT_RETURN_IF_ERROR(look());
      TFCKPT_RETURN_IF_ERROR(check_not_taken_over());
      return stop_pending_commits();
    });
  }

  absl::Status check_not_taken_over() const {
    if (role_ != Role::kSaver || !ledger_.ok() || ledger_->writer == writer_)
      return absl::OkStatus();
    return absl::AbortedError(cat("another Saver has opened ", view_.path,
                                  " since this one did, and in a bucket the newest wins. "
                                  "This job should stop; or, to run two side by side, give each "
                                  "its own folder. A Restorer can read beside a Saver"));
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

  // Takes finished work out of the inventory's lists. A name that is still reserved stays to be
  // deleted, because an index of that name may yet arrive.
  void strike_out(const std::set<std::string>& done, Inventory& inventory) const {
    HashSet<std::string> reserved;
    for (const auto& [object, info] : snapshot_->objects()) {
      if (const auto reservation = parse_reservation(view_, object))
        reserved.insert(reservation->checkpoint);
    }
    erase_where(inventory.to_delete, [&](const std::string& name) {
      return done.count(name) != 0 && !reserved.contains(name);
    });
    erase_where(inventory.replaced, [&](const std::string& name) { return done.count(name) != 0; });
  }

  absl::Status write_empty_shards(const std::string& name, const WrittenCheckpoint& written) {
    const size_t first = written.part.shards.size();
    return request_all(*store_, static_cast<size_t>(written.shard_count) - first, [&](size_t i) {
      return swap_object(*store_,
                         key_of(shard_path(name, static_cast<int>(first + i), written.shard_count)),
                         {}, kAbsent)
          .status();
    });
  }

  absl::Status publish(const std::string& name, std::string index,
                       const std::optional<std::string>& meta) {
    return request_all(*store_, meta ? 2 : 1, [&](size_t task) {
      if (task == 0) return swap(index_path(name), std::move(index));
      return store_->put(key_of(meta_path(name)), payload_of(bytes_of(*meta)), std::nullopt)
          .status();
    });
  }

  const Role role_;
  const std::string writer_ = unique_token();
  const std::shared_ptr<FolderSnapshot> snapshot_;
  const RunDirectory view_;
  const std::string ledger_name_;
  std::string stem_;
  std::shared_ptr<ObjectStore> store_;

  // As of the last look. NotFound if there was none.
  absl::StatusOr<Ledger> ledger_;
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
