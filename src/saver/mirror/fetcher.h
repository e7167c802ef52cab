// Decides whether a job resumes from the local run or from the mirror, and brings what it needs to
// the local directory. So every restore reads local files, and only rank 0 talks to the mirror.

#ifndef TFCKPT_SAVER_MIRROR_FETCHER_H_
#define TFCKPT_SAVER_MIRROR_FETCHER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "saver/mirror/run_pair.h"
#include "store/store.h"

namespace tfckpt::internal {

// It waits for the network. Nothing else may use either store meanwhile.
class Fetcher {
 public:
  Fetcher(RunPair& pair, Store& local_store, bool resume_without_mirror)
      : pair_(pair), local_store_(local_store), resume_without_mirror_(resume_without_mirror) {}

  // As Store::resume_order(), over both runs. A name comes twice if both have it.
  absl::StatusOr<ResumeOrder> resume_order();
  // Makes the checkpoint at that position of the order ready to be read from the local directory.
  // Call it only if all before it were damaged. DataLoss if the mirror's copy is.
  absl::Status fetch_candidate(size_t position);
  // Records that the job has restored `name`, and leaves any later checkpoints behind.
  absl::Status settle_on(const std::string& name, std::optional<int64_t> step);

  // Adds a checkpoint that only the mirror has to the local run. NotFound if it has none.
  // If the mirror is the newer, the local run follows it first, or without `may_follow` this fails.
  absl::Status fetch_older(const std::string& name, bool may_follow);

  // The newest step of the mirror, if the last restore found it to be this run's.
  std::optional<int64_t> mirrored_step() const { return mirrored_step_; }

 private:
  struct Candidate {
    std::string name;
    int64_t step = 0;
    bool in_mirror = false;
  };
  using Names = std::vector<std::string>;

  absl::StatusOr<ResumeOrder> go_on_alone(absl::StatusOr<ResumeOrder> local,
                                          const absl::Status& failure);
  absl::StatusOr<bool> is_mirror_newer(const Run& local, const std::string& local_newest,
                                       const std::string& mirror_newest);
  absl::Status interleave(const Run& local, const Names& local_names, const Names& mirror_names);
  absl::Status follow_mirror(const Candidate& candidate);
  absl::Status add_from_mirror(const std::string& name);
  absl::Status copy_from_mirror(const std::string& name,
                                absl::FunctionRef<absl::StatusOr<Change>(const Run&)> plan);

  RunPair& pair_;
  Store& local_store_;
  const bool resume_without_mirror_;

  // As of resume_order().
  Run mirror_run_;
  bool reached_mirror_ = false;
  bool mirror_leads_ = false;
  std::vector<Candidate> candidates_;
  std::optional<int64_t> mirrored_step_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_MIRROR_FETCHER_H_
