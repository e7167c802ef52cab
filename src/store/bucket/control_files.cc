#include "store/bucket/control_files.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "checkpoint/file_names.h"
#include "format/run/state_file.h"
#include "io/bucket/bucket_file_system.h"
#include "io/bucket/requests.h"
#include "io/path.h"
#include "locate/run.h"
#include "store/bucket/reservation.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

ControlFiles::ControlFiles(std::shared_ptr<ObjectStore> store,
                           std::shared_ptr<FolderSnapshot> snapshot, RunDirectory view, Role role)
    : store_(std::move(store)),
      snapshot_(std::move(snapshot)),
      view_(std::move(view)),
      role_(role),
      ledger_name_(base_name(view_.ledger_path())),
      claim_({bucket_file_system(), view_.path, view_.latest_filename}) {}

absl::Status ControlFiles::take_over() {
  TFCKPT_RETURN_IF_ERROR(retry_if_changed([&]() -> absl::Status {
    TFCKPT_RETURN_IF_ERROR(read());
    TFCKPT_ASSIGN_OR_RETURN(Run run, load_run_to_change(view_));
    if (!run.ledger_status.ok()) warn(damaged_ledger_warning(run));
    // Whether an announced commit is made stays open until the state file has been swapped.
    return write_ledger(ledger_.ok() ? *ledger_ : Ledger{std::move(run.inventory), "", {}, ""},
                        own_token_);
  }));
  absl::Status status = retry_if_changed([&]() -> absl::Status {
    TFCKPT_RETURN_IF_ERROR(read());
    TFCKPT_RETURN_IF_ERROR(check_not_taken_over());
    return stop_pending_commits();
  });
  claim_.drop();
  return status;
}

absl::Status ControlFiles::look() {
  TFCKPT_RETURN_IF_ERROR(read());
  if (role_ == Role::kAnnotator) {
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> files, snapshot_->list(view_.path));
    if (claim_.stand_back(files)) return run_has_changed(view_);
  }
  if (role_ != Role::kSaver) return absl::OkStatus();
  TFCKPT_RETURN_IF_ERROR(check_not_taken_over());
  // A newer version's ledger is for the caller to refuse.
  if (!owner().empty() || absl::IsFailedPrecondition(ledger_.status())) return absl::OkStatus();
  warn("the ledger of ", view_.path,
       " was deleted or damaged during the run; claiming the run again");
  return take_over();
}

absl::Status ControlFiles::swap_ledger(Ledger ledger) {
  // A commit that the old ledger announces must not be made once that ledger is gone.
  if (ledger_.ok() && !ledger_->pending_state.empty() && commit_in_mark() != ledger_->pending_state)
    TFCKPT_RETURN_IF_ERROR(stop_pending_commits());
  return write_ledger(std::move(ledger), owner());
}

absl::Status ControlFiles::commit_announced(std::string_view state_text) {
  const bool is_first = snapshot_->content_of(view_.latest_filename) == nullptr;
  const std::string& token = ledger_->pending_state;
  TFCKPT_RETURN_IF_ERROR(swap(view_.latest_filename, with_mark(state_text, token, token)));
  if (!is_first) return absl::OkStatus();

  // There was no state file for a later opener to swap, so only the ledger can tell of one.
  const absl::StatusOr<ObjectInfo> now = store_->head(snapshot_->key_of(ledger_name_));
  if (!now.ok() && !absl::IsNotFound(now.status())) return now.status();
  const bool unchanged = now.ok() && now->version == snapshot_->version_of(ledger_name_);
  return unchanged ? absl::OkStatus() : run_has_changed(view_);
}

absl::Status ControlFiles::swap_state_file(std::string_view text) {
  // The mark may be of a later commit than the ledger that was read beside it, so it is copied.
  std::optional<std::string> commit = commit_in_mark();
  if (!commit && ledger_.ok()) {
    TFCKPT_ASSIGN_OR_RETURN(const bool made, is_committed(view_, *ledger_));
    if (made) commit = ledger_->pending_state;
  }
  return swap(view_.latest_filename, with_mark(text, commit.value_or(""), unique_token()));
}

absl::Status ControlFiles::swap(const std::string& name, std::string content) {
  absl::StatusOr<std::string> version =
      swap_object(*store_, snapshot_->key_of(name), bytes_of(content), snapshot_->version_of(name));
  has_lost_swap_ = absl::IsAlreadyExists(version.status());
  if (has_lost_swap_) return run_has_changed(view_);
  TFCKPT_RETURN_IF_ERROR(version.status());
  snapshot_->note_written(name, std::move(content), *std::move(version));
  return absl::OkStatus();
}

absl::Status ControlFiles::read() {
  if (std::exchange(has_lost_swap_, false) && role_ != Role::kAnnotator) claim_.renew();
  TFCKPT_RETURN_IF_ERROR(snapshot_->look(store_, /*in_order=*/role_ != Role::kSaver));
  const std::string* const bytes = snapshot_->content_of(ledger_name_);
  ledger_ = bytes != nullptr ? decode_ledger(*bytes) : absl::NotFoundError("");
  if (ledger_.ok()) recover_commit_behind_old_state_file();
  return absl::OkStatus();
}

// When a person puts an earlier state file back, its mark makes the last save look as if it had
// never committed, which would have it deleted. But only a commit removes a save's reservation.
void ControlFiles::recover_commit_behind_old_state_file() {
  const std::optional<std::string> commit = commit_in_mark();
  if (!commit || *commit == ledger_->pending_state) return;
  const std::string& saved = ledger_->if_committed.latest;
  const std::vector<std::string>& to_delete = ledger_->inventory.to_delete;
  if (std::count(to_delete.begin(), to_delete.end(), saved) == 0 ||
      snapshot_->objects().count(index_path(saved)) == 0 ||
      reserved_checkpoints(view_, snapshot_->objects()).count(saved) != 0) {
    return;
  }
  ledger_->inventory = ledger_->if_committed;
  snapshot_->note_written(ledger_name_, encode_ledger(*ledger_),
                          snapshot_->version_of(ledger_name_));
}

// None if the state file is missing, or was last written by a person or another program.
std::optional<std::string> ControlFiles::commit_in_mark() const {
  const std::string* const text = snapshot_->content_of(view_.latest_filename);
  return text != nullptr ? marked_commit(*text) : std::nullopt;
}

// Empty if the ledger is lost, or if no Saver has had it since a visitor made it anew.
std::string_view ControlFiles::owner() const {
  if (!ledger_.ok()) return {};
  const std::string_view writer = ledger_->writer;
  return writer.substr(0, writer.find(' '));
}

absl::Status ControlFiles::check_not_taken_over() {
  taken_over_ |= !owner().empty() && owner() != own_token_;
  if (!taken_over_) return absl::OkStatus();
  return absl::AbortedError(cat("another Saver has opened ", view_.path,
                                " since this one did, and in a bucket the newest wins. "
                                "This job should stop; or, to run two side by side, give each "
                                "its own folder. A Restorer can read beside a Saver"));
}

// Swaps the state file for one that says the same.
absl::Status ControlFiles::stop_pending_commits() {
  const std::string* const text = snapshot_->content_of(view_.latest_filename);
  if (text == nullptr) return absl::OkStatus();
  // An edited file may be in an encoding that a mark cannot be added to.
  const absl::StatusOr<CheckpointState> state = parse_state_file(*text);
  return swap_state_file(state.ok() ? print_state_file(*state) : *text);
}

absl::Status ControlFiles::write_ledger(Ledger ledger, std::string_view owned_by) {
  ledger.writer = cat(owned_by, " ", unique_token());
  TFCKPT_RETURN_IF_ERROR(swap(ledger_name_, encode_ledger(ledger)));
  ledger_ = std::move(ledger);
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
