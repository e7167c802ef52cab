// The seam between deciding how a run changes, and making its storage say so.
//
// Store and commit_plan.h decide, in the same way everywhere. A Committer does all that depends on
// the storage: how other writers are kept out, where data is written before it counts, and which
// single step makes a commit. rename_committer.h has the one for file systems, and
// bucket/conditional_committer.h the one for object stores.

#ifndef TFCKPT_STORE_COMMITTER_H_
#define TFCKPT_STORE_COMMITTER_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/v2/part.h"
#include "locate/run.h"
#include "locate/run_directory.h"
#include "publish/staged_bundle.h"
#include "store/commit_plan.h"

namespace tfckpt::internal {

// The data of a new checkpoint, written and durable but not yet part of the run.
struct WrittenCheckpoint {
  Part part;
  // As planned before the data was written. The part may have fewer, and the rest are empty.
  int shard_count = 0;
  // The content of a `.meta`.
  std::optional<std::string> meta;
  // On a file system the first attempt to commit moves `part` here, and a second goes on with it.
  std::unique_ptr<StagedBundle> staged = nullptr;
};

// Where a save is to write its data.
struct DataFiles {
  // How many data files the checkpoint will have, which is part of their final names.
  int shard_count = 0;
  // The base names under which to write as many as were asked for.
  std::vector<std::string> to_write;
};

// Who changes a run.
enum class Role {
  // A Saver, which goes on saving to it.
  kSaver,
  // A call that makes one change, such as a repair.
  kVisitor,
  // A call that only changes what the ledger says of a checkpoint, by commit_ledger(). It keeps
  // nobody out, and works beside a Saver on any storage.
  kAnnotator,
};

// How surely a second Saver is kept out.
enum class Exclusion {
  kNone,
  // By locks, which on some mounts hold for one machine only.
  kProbable,
  // No save of another Saver can succeed for as long as this one's do.
  kCertain,
};

// Serves one run, from one thread at a time. Each call that changes the run is atomic, and on OK
// survives a power cut.
class Committer {
 public:
  virtual ~Committer() = default;

  // Makes this the only writer of the state file, and of the checkpoints of `stem` unless that is
  // empty, until it is destroyed or asked again. On a file system the first to come wins, and the
  // others get FailedPrecondition. In a bucket the last Saver to come wins, and a visitor works
  // beside it.
  virtual absl::Status take_ownership(std::string_view stem) = 0;
  // False if the directory was moved, deleted or replaced since, so that it must be taken again.
  virtual absl::StatusOr<bool> still_owns() = 0;
  virtual Exclusion exclusion() const = 0;
  // Whether load() has found that a later Saver owns the run, which is for good.
  virtual bool was_taken_over() const { return false; }

  // Reads the run, which every change must be planned from. FailedPrecondition if a newer version
  // wrote the ledger, since rewriting it could drop what that version relies on.
  virtual absl::StatusOr<Run> load() = 0;
  // The directory for the planner's further questions. Where asking is slow, it answers from what
  // load() saw.
  virtual const RunDirectory& view() const = 0;

  // Frees the space that interrupted saves of `stem` hold, before the next one writes. What it has
  // deleted it strikes out of the run's inventory.
  virtual absl::Status clear_leftovers(Run& run, std::string_view stem) = 0;

  // Names at least `needed` data files for the checkpoint `name`, so that no earlier or other
  // save's data is overwritten.
  virtual absl::StatusOr<DataFiles> name_data_files(const Run& run, const std::string& name,
                                                    int needed) = 0;

  // Makes the change, and then deletes what the plan gives up. Trouble with deleting is only
  // logged, and the next commit tries again. `written` is null if the plan has no new files. A
  // failure deletes nothing but those files, and the change may have been made all the same.
  virtual absl::Status commit(const Run& run, CommitPlan plan, WrittenCheckpoint* written) = 0;

  // Each replaces one file, and leaves the other as it is. `changed` is from load(), and has been
  // edited since. Its announced commit is either stopped or stays announced.
  virtual absl::Status commit_ledger(Run changed) = 0;
  virtual absl::Status commit_state_file(std::string_view text) = 0;

  // Waits for the deletions that commit() has left to the background.
  virtual void finish_deleting() {}
  // Why the last commit could not tidy up after itself, if that is known.
  virtual absl::Status tidying_error() const { return absl::OkStatus(); }
};

// The error of a call above that has done nothing, because somebody changed the run after it was
// loaded. Whoever planned the change must load the run and plan again.
absl::Status run_has_changed(const RunDirectory& directory);
bool is_run_has_changed(const absl::Status& status);

// Repeats `load_plan_and_commit`, a few times, for as long as it gives run_has_changed().
absl::Status retry_if_changed(absl::FunctionRef<absl::Status()> load_plan_and_commit,
                              int most_attempts = 20);

// The committer that suits the directory's storage.
std::unique_ptr<Committer> committer_for(const RunDirectory& directory, Role role = Role::kVisitor);

// Whether that committer can delete a checkpoint that the run has left behind. In a bucket it
// cannot until the run has passed that step, since a removal that came late would hit a new save of
// it.
bool may_delete_left_behind(const RunDirectory& directory, const Run& run, const std::string& name);

// The part of Committer::load() that all forms share.
absl::StatusOr<Run> load_run_to_change(const RunDirectory& directory, PrintedState known = {});

// What to tell a user whose Saver has found `run.ledger_status` not OK.
std::string damaged_ledger_warning(const Run& run);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_COMMITTER_H_
