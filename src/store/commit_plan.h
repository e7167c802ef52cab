// What a commit changes in a run's state file and ledger. Planning touches no disk, and is the
// same for every kind of storage; a Committer carries the plan out.

#ifndef TFCKPT_STORE_COMMIT_PLAN_H_
#define TFCKPT_STORE_COMMIT_PLAN_H_

#include <string>

#include "format/run/ledger.h"
#include "locate/run.h"
#include "locate/run_directory.h"
#include "store/retention.h"

namespace tfckpt::internal {

// How a commit comes by the files of its checkpoint.
enum class NewFiles {
  // They are there already, as for a rewind or a repair.
  kNone,
  // It brings them, and no checkpoint has that name.
  kFresh,
  // It brings them, and they take the place of a checkpoint of that name.
  kReplacing,
};

// What the run is to become.
struct Change {
  // Its `latest` has a record.
  Inventory inventory;
  // For the state file; see CheckpointState::last_preserved_timestamp.
  double last_preserved = 0;
  // Record the paths in the state file as absolute ones.
  bool absolute_paths = false;
  NewFiles files = NewFiles::kNone;
  // The checkpoint that `files` speaks of, if it is not the latest. It has a record.
  std::string name = {};
};

// The run with the records of `retained`, which it takes, and without what that gives up.
Change change_to(const Run& run, const std::string& latest, Retained& retained);

struct CommitPlan {
  // What holds if the commit is cut short. It marks the new files for deletion.
  Inventory before;
  // What holds once the state file is replaced.
  Inventory after;
  PrintedState state_file;
  NewFiles files = NewFiles::kNone;
  // The checkpoint that `files` speaks of.
  std::string name;
  // Whether any file had the name of the new checkpoint before, if only a part of one.
  bool name_was_in_use = false;
};

CommitPlan plan_commit(const RunDirectory& directory, const Run& run, Change change);

// The run's inventory, which it takes, as a ledger can hold it.
Inventory take_inventory(Run& run);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_COMMIT_PLAN_H_
