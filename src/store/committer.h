// The seam between deciding how a run changes, and making its storage say so.
//
// Store and commit_plan.h decide, in the same way everywhere. A Committer does all that depends on
// the storage: how other writers are kept out, where data is written before it counts, and which
// single step makes a commit. rename_committer.h has the one for file systems.

#ifndef TFCKPT_STORE_COMMITTER_H_
#define TFCKPT_STORE_COMMITTER_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/v2/part.h"
#include "locate/run.h"
#include "locate/run_directory.h"
#include "store/commit_plan.h"

namespace tfckpt::internal {

// The data of a new checkpoint, written and durable but not yet part of the run.
struct WrittenCheckpoint {
  Part part;
  // As planned before the data was written. The part may have fewer, and the rest are empty.
  int shard_count = 0;
  // The content of a `.meta`.
  std::optional<std::string> meta;
};

// Serves one run, from one thread at a time. Each call that changes the run is atomic, and on OK
// survives a power cut.
class Committer {
 public:
  virtual ~Committer() = default;

  // Makes this the only writer of the state file, and of the checkpoints of `stem` unless that is
  // empty, until it is destroyed or asked again. FailedPrecondition, with the remedy, if another
  // writer keeps it out.
  virtual absl::Status take_ownership(std::string_view stem) = 0;
  // Whether what it took is still its own. People move, delete and replace directories.
  virtual absl::StatusOr<bool> still_owns() = 0;
  // False if the storage has no means of keeping a second writer out.
  virtual bool excludes_others() const = 0;

  // Frees the space that interrupted saves of `stem` hold, before the next one writes. What it has
  // deleted it strikes out of the run's inventory.
  virtual absl::Status clear_leftovers(Run& run, std::string_view stem) = 0;

  // The base name under which to write what will be that data file of the checkpoint `name`.
  virtual std::string data_file_to_write(const std::string& name, int shard, int shard_count) = 0;

  // Makes the change, and then deletes what the plan gives up. Trouble with deleting is only
  // logged, and the next commit tries again. `written` is null if the plan has no new files. A
  // failure deletes nothing but those files, and the change may have been made all the same.
  virtual absl::Status commit(const Run& run, CommitPlan plan, WrittenCheckpoint* written) = 0;

  // Each replaces one file, and leaves the other as it is.
  virtual absl::Status commit_ledger(Inventory inventory) = 0;
  virtual absl::Status commit_state_file(std::string_view text) = 0;
};

// The error of a call above that has done nothing, because somebody changed the run after it was
// loaded. Whoever planned the change must load the run and plan again.
absl::Status run_has_changed(const RunDirectory& directory);

// Repeats `load_plan_and_commit`, a few times, for as long as it gives run_has_changed().
absl::Status retry_if_changed(absl::FunctionRef<absl::Status()> load_plan_and_commit);

// The committer that suits the directory's storage.
std::unique_ptr<Committer> committer_for(const RunDirectory& directory);

// load_run() for a caller that will commit. FailedPrecondition if a newer version wrote the
// ledger, since rewriting it could drop what that version relies on.
absl::StatusOr<Run> load_run_to_change(const RunDirectory& directory);

// Pins or unpins a checkpoint. One that the run never named is adopted.
absl::Status commit_pin(Committer& committer, const RunDirectory& directory, Run run,
                        const std::string& name, bool pinned);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_COMMITTER_H_
