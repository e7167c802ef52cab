// One run as its Saver sees it: where to resume, which steps may be saved, and what each save keeps
// and gives up. It decides, and a Committer does the writing.

#ifndef TFCKPT_STORE_STORE_H_
#define TFCKPT_STORE_STORE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/hash_table.h"
#include "locate/latest.h"
#include "locate/run.h"
#include "locate/run_directory.h"
#include "store/committer.h"
#include "store/health.h"
#include "store/lineage.h"
#include "store/new_records.h"
#include "store/retention.h"

namespace tfckpt::internal {

struct StoreOptions {
  RetentionPolicy retention;
  bool absolute_paths = false;
  bool allow_earlier_step = false;
  // In Unix seconds.
  std::function<double()> now;
  // Begin a lineage if the run has none.
  bool has_mirror = false;
};

// A save that Store::prepare() has made room for, and whose data may now be written.
struct PreparedSave {
  std::string name;
  DataFiles files;
  // The checkpoint that the run was at, or "".
  std::string goes_on_from;
  // The run as the save found it.
  Run run;
};

// The checkpoints to try on resuming.
struct ResumeOrder {
  // The latest first. None means a fresh start.
  std::vector<std::string> names;
  // For the end of the message if all are damaged: clauses that each start with "; ".
  std::string advice;
  // For Store::resumed(): what the run's files named as the latest, after so many of its commits.
  HashSet<std::string> latest_seen;
  int64_t commits_seen = 0;
};

// Checkpoints go by their base names. Every operation reads the directory afresh, since
// people may change it at any time. One thread at a time.
class Store {
 public:
  // Creates the directory, and takes ownership of the run. `stem` is the base name of the Saver's
  // prefix: "model.ckpt" for "model.ckpt-300".
  static absl::StatusOr<std::unique_ptr<Store>> open(RunDirectory directory, std::string stem,
                                                     StoreOptions options);

  // Fails where a fresh start would be wrong and there is nothing to try: the state file is
  // another prefix's, or there are traces of a run but no checkpoint.
  absl::StatusOr<ResumeOrder> resume_order();

  // Notes where the run goes on from: the checkpoint and its step, if there are any, and the
  // damaged ones that were passed over. The next commit unlists those.
  void resumed(const ResumeOrder& order, std::string name, std::optional<int64_t> step,
               const std::vector<std::string>& damaged);

  // The three steps of a save. check_step() is quick, and refuses a step below the newest.
  absl::Status check_step(int64_t step);
  // Clears away what earlier saves left, and names the files of this one.
  absl::StatusOr<PreparedSave> prepare(const std::string& name, int data_files);
  // After a failure the caller removes the data files that are still where it wrote them.
  absl::Status commit(const PreparedSave& save, const SaveFacts& facts, WrittenCheckpoint written);

  // After check_step(): the checkpoint that the save may share files with, or "".
  std::string base() const {
    return position_ && !is_elsewhere(position_->name) ? position_->name : "";
  }

  // A save's `failure`, with the remedy if space was lacking, or the cause behind it if a later
  // Saver has taken the run.
  absl::Status explain_failure(const PreparedSave& save, const absl::Status& failure);

  // The name of the checkpoint at `path`; InvalidArgument unless it is this run's.
  absl::StatusOr<std::string> own_name(std::string_view path) const;

  // Makes `name` the latest. The checkpoints after it stay on disk, as abandoned.
  absl::Status rewind(const std::string& name, std::optional<int64_t> step);
  absl::Status set_pinned(std::string_view path, bool pinned);

  // Waits until the checkpoints that were given up are gone.
  void finish_deleting() { committer_->finish_deleting(); }

  // The rest is for a mirror, which copies checkpoints between two stores and plans for itself.

  // Reads the run. view() then answers further questions about it.
  absl::StatusOr<Run> load();
  const RunDirectory& view() const { return view_; }
  bool was_taken_over() const { return committer_->was_taken_over(); }
  // Notes that this job goes on from where the mirror allows; see Stretch::unchecked.
  void note_mirror_checked() { lineage_.note_mirror_checked(); }

  // As prepare(), with no check of the step or of pins. `fingerprint` stands for the values.
  absl::StatusOr<DataFiles> prepare_copy(const std::string& name, size_t fingerprint,
                                         int data_files);
  // Commits what `plan` makes of the run as it is now. `written` is null, or has the files of the
  // checkpoint `name`.
  absl::Status commit_copy(absl::FunctionRef<absl::StatusOr<Change>(const Run&)> plan,
                           const std::string& name, WrittenCheckpoint* written);

 private:
  Store(RunDirectory directory, std::string stem, StoreOptions options);

  absl::Status take_ownership();
  absl::Status check_still_ours(const Run& run);
  absl::Status check_may_save(const Run& run, const std::string& name);
  Lineage next_lineage(const Run& run, std::optional<int64_t> back_to);
  absl::StatusOr<Candidates> own_candidates(const Run& run) const;
  absl::Status find_newest_step();
  void warn_if_another_step(const Run& run, const std::string& name) const;
  void warn_of_unevaluated(const std::string& name);
  void warn_of_absent_metric(const std::vector<CheckpointRecord>& records);
  double last_preserved(const Run& run) const;
  absl::Status commit_to(const Run& run, const std::string& name, const SaveFacts& facts,
                         WrittenCheckpoint& written);
  absl::Status apply(const Run& run, Change change, WrittenCheckpoint* written);

  const RunDirectory directory_;
  const std::string stem_;
  const StoreOptions options_;
  const std::unique_ptr<Committer> committer_;
  // The same directory, for questions about the run that was loaded last.
  const RunDirectory& view_;
  // The directory was moved, deleted or replaced, and nothing has been restored or committed since.
  bool directory_replaced_ = false;
  // What the run's files may name as the latest unless somebody else has written them: what this
  // Saver found there or last committed, and what it has tried to commit since.
  HashSet<std::string> expected_latest_;
  int64_t commits_ = 0;
  double opened_at_ = 0;

  // Where the run stands, once a restore, a save or a look at the directory has told.
  struct Position {
    std::string name;
    std::optional<int64_t> step;
    // By this process, as opposed to only found in the directory.
    bool restored_or_saved = false;
  };
  std::optional<Position> position_;

  // Checkpoints that a resume passed over, until a commit has recorded them as abandoned.
  HashSet<std::string> damaged_;
  HealthCache health_;
  bool warned_of_ledger_ = false;
  bool warned_of_absent_metric_ = false;
  // How many checkpoints were pruned while they were held for an evaluator.
  uint64_t unevaluated_ = 0;
  LineageWriter lineage_;

  // The last copy that was prepared, until a commit is tried. A retry takes the same file names if
  // none of the files has appeared, since in a bucket new names mean one more shard each time.
  struct PreparedCopy {
    std::string name;
    size_t fingerprint = 0;
    DataFiles files;
  };
  std::optional<PreparedCopy> prepared_copy_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_STORE_H_
