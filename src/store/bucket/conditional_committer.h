// Commits in a bucket, where there is no rename and no lock, by conditional writes. To "swap" an
// object is to write it on condition that it is still as it was last seen.
//
// Opening. A Saver swaps its own token into the ledger, and then swaps the state file for an equal
// one. From then on every swap by an earlier Saver fails. So the newest opener wins, with no lease
// and no clock, and a job that was preempted restarts at once. control_files.h has these swaps.
//
// Saving takes six round trips, and the waves of parts:
//
//   1. Look: list the folder, and read the state file and the ledger.
//   2. Reserve a shard count that no object and no earlier save of this step has (reservation.h).
//      So the data has names of its own, whatever requests of other jobs are still on their way.
//   3. Write the data under those names.
//   4. Swap the ledger, with the run both before and after this commit, and a new token.
//   5. Swap the index. For a step that is saved again, this replaces the whole checkpoint.
//   6. Swap the state file, with that token in its mark. This is the commit.
//
// Deleting follows in the background. The ledger is tidied by the next commit, because some stores
// take only one write a second to a name.
//
// A visitor, such as a pin from another machine, makes the same swaps and leaves the Saver's token
// in place. Whichever of the two loses a swap looks again and plans anew. An annotator stands back
// for a Saver that has lost one (store/ledger_claim.h).

#ifndef TFCKPT_STORE_BUCKET_CONDITIONAL_COMMITTER_H_
#define TFCKPT_STORE_BUCKET_CONDITIONAL_COMMITTER_H_

#include <memory>

#include "locate/run_directory.h"
#include "store/committer.h"

namespace tfckpt::internal {

std::unique_ptr<Committer> make_conditional_committer(const RunDirectory& directory, Role role);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_BUCKET_CONDITIONAL_COMMITTER_H_
