// Commits on a file system, by rename, so that a crash at any point leaves a whole run. Each step
// ends with a sync, because a power cut may keep any of the changes since the last one.
//
//   1. Write the data, the index and any `.meta` under temporary names.
//   2. Write the new state file under a temporary name: the pending state file. Sync the directory
//      too, since a ledger that outlived that file would read as committed.
//   3. Replace the ledger with one that has the run both before and after this commit, and the
//      pending file's name. Whatever appears from now on is in the ledger, so a crash leaks
//      nothing.
//   4. Rename the data.
//   5. Rename the index. So no index is ever without its data.
//   6. Rename the pending file over the state file. This is the commit. The pending file is gone in
//      the same atomic step, which switches the ledger to its "after".
//   7. Delete the indexes that retention gives up.
//   8. Delete their data.
//
// Last, the ledger is rewritten without the finished work. A failed sync is never retried, because
// the kernel may have dropped what it could not write, and report success the second time.
//
// An annotator may swap the ledger at any moment (ledger_file.h). Before step 3 that makes the
// Saver plan anew. Between steps 3 and 6 the annotator edits both the "before" and the "after", and
// may take a checkpoint back from those to be deleted. So nothing is deleted until, after the
// commit, all swaps that are under way have been stopped and the ledger has been read again. An
// annotator that begins later finds the checkpoint given up.

#ifndef TFCKPT_STORE_RENAME_COMMITTER_H_
#define TFCKPT_STORE_RENAME_COMMITTER_H_

#include <memory>

#include "locate/run_directory.h"
#include "store/committer.h"

namespace tfckpt::internal {

std::unique_ptr<Committer> make_rename_committer(RunDirectory directory, Role role);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_RENAME_COMMITTER_H_
