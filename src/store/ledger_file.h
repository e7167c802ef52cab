// Replaces the ledger on a file system only if it is still as it was read, so that evaluators can
// write it beside a Saver. No lock is involved: a process may be stopped while it holds one, and
// on many mounts locks do not reach other machines. A swap has four steps:
//
//   1. Write and sync the new ledger under a name of its own: the draft.
//   2. Rename it to another such name, which others may remove: the proposal.
//   3. List the directory, and remove all other proposals. Their writers can then no longer
//      take step 4, however long they have been asleep.
//   4. Check that the ledger is unchanged, and rename the proposal over it.
//
// Of two writers, the one that lists later finds either the other's proposal or its ledger. A draft
// has its own name because on NFS a write fails once another machine has removed the file.
//
// A Saver never waits. If it loses a swap it leaves a claim, an empty file, and evaluators stand
// back until that is gone. So no number of them can keep it from winning.

#ifndef TFCKPT_STORE_LEDGER_FILE_H_
#define TFCKPT_STORE_LEDGER_FILE_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "locate/run_directory.h"

namespace tfckpt::internal {

// One thread at a time.
class LedgerFile {
 public:
  // Whoever `owns` the run makes claims, and the others heed them.
  LedgerFile(RunDirectory directory, bool owns) : directory_(std::move(directory)), owns_(owns) {}
  LedgerFile(const LedgerFile&) = delete;
  LedgerFile& operator=(const LedgerFile&) = delete;
  ~LedgerFile() { drop_claim(); }

  // Empty if there is no ledger.
  absl::StatusOr<std::string> read() const;

  // Gives run_has_changed(), having changed nothing, unless the ledger is `expected`. `last_check`
  // gets the directory's names just before the rename, and may refuse too. By then no swap that
  // began earlier can succeed. The new ledger's name is not yet durable on return.
  using LastCheck = absl::FunctionRef<absl::Status(const std::vector<std::string>& files)>;
  absl::Status swap(std::string_view expected, std::string_view bytes, LastCheck last_check);
  absl::Status swap(std::string_view expected, std::string_view bytes);

  // Step 3 alone. Gives the directory's names.
  absl::StatusOr<std::vector<std::string>> stop_other_swaps();

  // For an owner that has lost a swap and will try again. The claim ends with its next success.
  void claim_next_turn();

  // Whether a file of the directory is a draft, a proposal or a claim.
  bool is_temporary(std::string_view name) const;

 private:
  absl::Status propose(const std::string& proposal, std::string_view bytes);
  absl::Status clear_the_way(const std::vector<std::string>& files, const std::string& proposal);
  void wait_out(const std::string& claim);
  void drop_claim();

  const RunDirectory directory_;
  const bool owns_;
  // The path of this owner's claim, or "".
  std::string claim_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_LEDGER_FILE_H_
