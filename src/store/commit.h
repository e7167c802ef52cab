// Changes a run's directory so that a crash at any point leaves a whole run.
//
// A bundle arrives synced, under temporary names. Then:
//
//   1. Write and sync the new state file under a temporary name: the witness. Sync the
//      directory, since a ledger that outlived its witness would read as committed.
//   2. Write, sync and rename the ledger, with the run both before and after this commit,
//      and the witness's name. Sync the directory. Whatever appears from now on has an
//      owner, so a crash leaks nothing.
//   3. Rename the data; sync. Rename the index; sync. No index is ever without its data.
//   4. Rename the witness over the state file; sync. This is the commit, and since it
//      consumes the witness, it switches the ledger in the same atomic step.
//   5. Delete what retention doomed, indexes first, and rewrite the ledger without it.
//
// A failed sync is never retried, because the kernel may have dropped what it could not
// write and report success the second time.

#ifndef TFCKPT_STORE_COMMIT_H_
#define TFCKPT_STORE_COMMIT_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "format/run/ledger.h"
#include "publish/staged_bundle.h"
#include "store/run.h"
#include "store/run_directory.h"

namespace tfckpt::internal {

// The run after a commit. Its book's head is the newest checkpoint.
struct Change {
  Book book;
  double last_preserved = 0;
  // Record the paths in the state file as absolute ones.
  bool absolute_paths = false;
  // The checkpoint called `book.head`, if it is new.
  StagedBundle* bundle = nullptr;
  // An earlier commit of this process has made the directory's own name durable.
  bool ancestors_synced = false;
};

// Steps 1 to 5. On OK the change survives a power cut; trouble in step 5 is only logged, and
// the next commit tries again. On failure nothing is deleted but the bundle.
absl::Status commit_change(const RunDirectory& directory, const Run& run, Change change);

// Pins or unpins a checkpoint, durably. Only the ledger changes.
absl::Status commit_pin(const RunDirectory& directory, Run run, const std::string& name,
                        bool pinned);

// Removes the temporary files that earlier saves of `stem` left, to make room for the next.
// Witnesses are left to commit_change().
void remove_temporaries(const RunDirectory& directory, const Run& run, std::string_view stem);

// Deletes what the book has as doomed or replaced, and strikes it out. The state file that
// does without them must be durable.
absl::Status collect_garbage(const RunDirectory& directory, Book& book);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_COMMIT_H_
