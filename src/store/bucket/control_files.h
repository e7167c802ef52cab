// The state file and the ledger of a run in a bucket, and the swaps that keep their writers apart.
// conditional_committer.h explains swaps, and their order in a commit.
//
// The ledger names the run's owner, and may announce a commit by a token. That commit is made once
// the state file has the token in its mark, a comment at its end. No two writes of either file have
// the same bytes, so a version never comes back, and a request that is late finds it gone.

#ifndef TFCKPT_STORE_BUCKET_CONTROL_FILES_H_
#define TFCKPT_STORE_BUCKET_CONTROL_FILES_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "format/run/ledger.h"
#include "io/files.h"
#include "locate/run_directory.h"
#include "store/bucket/folder_snapshot.h"
#include "store/committer.h"
#include "store/ledger_claim.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::internal {

// One thread at a time. A swap gives run_has_changed() if its file was written since look().
class ControlFiles {
 public:
  // `view` is the run's directory, with `snapshot` as its file system.
  ControlFiles(std::shared_ptr<ObjectStore> store, std::shared_ptr<FolderSnapshot> snapshot,
               RunDirectory view, Role role);

  // Makes this Saver the owner. From then on no commit by an earlier one can be made.
  absl::Status take_over();

  // Renews the snapshot. For a Saver it is Aborted, now and for good, if another has taken over.
  absl::Status look();
  // Ends the claim that look() has made if a swap was lost before it; see ledger_claim.h.
  void drop_claim() { claim_.drop(); }
  bool was_taken_over() const { return taken_over_; }

  // Leaves the owner as it is.
  absl::Status swap_ledger(Ledger ledger);
  // Makes the commit that the ledger has just announced.
  absl::Status commit_announced(std::string_view state_text);
  // Makes no commit and undoes none, and so stops any that is under way.
  absl::Status swap_state_file(std::string_view text);
  // For any other object of the folder, such as an index.
  absl::Status swap(const std::string& name, std::string content);

 private:
  absl::Status read();
  void recover_commit_behind_old_state_file();
  std::optional<std::string> commit_in_mark() const;
  std::string_view owner() const;
  absl::Status check_not_taken_over();
  absl::Status stop_pending_commits();
  absl::Status write_ledger(Ledger ledger, std::string_view owned_by);

  const std::shared_ptr<ObjectStore> store_;
  const std::shared_ptr<FolderSnapshot> snapshot_;
  const RunDirectory view_;
  const Role role_;
  const std::string ledger_name_;
  const std::string own_token_ = unique_token();
  LedgerClaim claim_;
  bool has_lost_swap_ = false;
  bool taken_over_ = false;
  // As last read or written. NotFound if there was none.
  absl::StatusOr<Ledger> ledger_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_BUCKET_CONTROL_FILES_H_
