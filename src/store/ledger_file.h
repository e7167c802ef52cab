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
// A Saver never waits, and ledger_claim.h sees to it that it wins.
//
// Listing thousands of files costs more than all the rest of a small save. So every writer but a
// Saver leaves a notice, an empty file, between steps 2 and 3. In a large directory a Saver that
// finds none skips step 3: whoever leaves one later also lists later. If it finds one, it removes
// it and then lists.

#ifndef TFCKPT_STORE_LEDGER_FILE_H_
#define TFCKPT_STORE_LEDGER_FILE_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "locate/run_directory.h"
#include "store/committer.h"
#include "store/ledger_claim.h"

namespace tfckpt::internal {

// One thread at a time.
class LedgerFile {
 public:
  LedgerFile(const RunDirectory& directory, Role role)
      : directory_(directory), role_(role), claim_(directory) {}

  // How many files the directory had at the last look.
  void note_file_count(size_t count) { file_count_ = count; }

  // Empty if there is no ledger.
  absl::StatusOr<std::string> read() const;

  // Gives run_has_changed(), having changed nothing, unless the ledger is `expected`. `last_check`
  // gets the directory's names, or none if step 3 was skipped, just before the rename, and may
  // refuse too. By then no swap that began earlier can succeed. The new ledger's name is not yet
  // durable on return.
  using LastCheck = absl::FunctionRef<absl::Status(const std::vector<std::string>& files)>;
  absl::Status swap(std::string_view expected, std::string_view bytes, LastCheck last_check);
  absl::Status swap(std::string_view expected, std::string_view bytes);

  // Step 3 alone. Gives the directory's names.
  absl::StatusOr<std::vector<std::string>> stop_other_swaps();

  // For an owner that has lost a swap and will try again. The claim ends with its next success.
  void claim_next_turn() { claim_.renew(); }

  // Whether a file of the directory is a draft, a proposal or a claim.
  bool is_temporary(std::string_view name) const;

 private:
  absl::Status propose(const std::string& proposal, std::string_view bytes);
  absl::StatusOr<std::vector<std::string>> clear_the_way(const std::string& proposal);
  absl::StatusOr<std::vector<std::string>> stop_rivals_of(const std::string& proposal);

  const RunDirectory directory_;
  const Role role_;
  LedgerClaim claim_;
  size_t file_count_ = 0;
  // Whether this Saver has taken step 3 since it last removed a notice. At first it has not, since
  // an earlier Saver may have been killed between the two.
  bool way_is_clear_ = false;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_LEDGER_FILE_H_
