// A Saver's hold on one prefix and one state file.

#ifndef TFCKPT_STORE_STORE_H_
#define TFCKPT_STORE_STORE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "checkpoint/v2/part.h"
#include "store/claim.h"
#include "store/commit.h"
#include "store/health.h"
#include "store/retention.h"
#include "store/run.h"
#include "store/run_directory.h"

namespace tfckpt::internal {

struct StoreOptions {
  RetentionPolicy retention;
  bool absolute_paths = false;
  bool allow_earlier_step = false;
  // In Unix seconds.
  std::function<double()> now;
};

// A checkpoint whose data is written.
struct NewCheckpoint {
  std::string name;
  int64_t step = 0;
  std::map<std::string, double> metrics;
  bool pin = false;
  Part part;
  std::optional<std::string> meta;
};

// Checkpoints go by their base names. Every operation reads the directory afresh, since
// people may change it at any time. One thread at a time.
class Store {
 public:
  // Creates the directory and takes the locks.
  static absl::StatusOr<std::unique_ptr<Store>> open(RunDirectory directory, std::string stem,
                                                     StoreOptions options);

  // See plan_resume(); this logs its warnings.
  absl::StatusOr<std::vector<std::string>> resume_candidates();

  // Notes where the run goes on from: the checkpoint and its step, if there are any, and the
  // damaged ones that were passed over. The next commit unlists those.
  void resumed(std::string name, std::optional<int64_t> step,
               const std::vector<std::string>& damaged);

  // Refuses a step below the newest.
  absl::Status admit(int64_t step);

  // Clears away what earlier saves left, before the data of `name` is written. Gives the
  // checkpoint that frozen variables may be linked from, or "".
  absl::StatusOr<std::string> prepare(const std::string& name);

  // Follows prepare(). Takes over the part's files, also if it fails.
  absl::Status commit(NewCheckpoint checkpoint);

  // The name of the checkpoint at `path`; InvalidArgument unless it is this run's.
  absl::StatusOr<std::string> own_name(std::string_view path) const;

  absl::Status rewind(const std::string& name, std::optional<int64_t> step);
  absl::Status set_pinned(std::string_view path, bool pinned);

 private:
  Store(RunDirectory directory, std::string stem, StoreOptions options);

  absl::Status renew_claim();
  absl::Status check_still_ours(const Run& run) const;
  void warn_if_another_step(const std::string& name) const;
  absl::StatusOr<Run> load();
  std::optional<int64_t> step_of(const std::string& name, const CheckpointRecord* record) const;
  absl::Status find_newest_step();
  std::vector<CheckpointRecord> records_with(const NewCheckpoint& checkpoint) const;
  Retained retain_whole(std::vector<CheckpointRecord> records, double last_preserved);
  double last_preserved(const Run& run) const;
  absl::Status apply(const Run& run, Change change);

  RunDirectory directory_;
  std::string stem_;
  StoreOptions options_;
  // None while the directory is lost to another Saver.
  std::optional<Claim> claim_;
  // The directory changed hands or places, and nothing has been restored or committed since.
  bool displaced_ = false;
  bool ancestors_synced_ = false;
  double opened_at_ = 0;

  // Where the run stands, once a restore, a save or a look at the directory has told.
  struct Position {
    std::string name;
    std::optional<int64_t> step;
    // This process restored or wrote it.
    bool reached = false;
  };
  std::optional<Position> position_;

  absl::flat_hash_set<std::string> damaged_;
  HealthCache health_;
  // From prepare() to commit().
  Run run_;
  // After a failure the visible state file may not be the durable one.
  bool last_commit_failed_ = false;
  bool warned_of_ledger_ = false;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_STORE_H_
