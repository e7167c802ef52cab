// The local run and its mirror: what sending to the mirror and fetching from it share.

#ifndef TFCKPT_SAVER_MIRROR_RUN_PAIR_H_
#define TFCKPT_SAVER_MIRROR_RUN_PAIR_H_

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/hash_table.h"
#include "locate/run.h"
#include "locate/run_directory.h"
#include "store/store.h"

namespace tfckpt::internal {

// One of the two directories.
struct MirrorSide {
  // HeldCheckpoint::fingerprint(), or none if the checkpoint is damaged or gone.
  absl::StatusOr<std::optional<size_t>> fingerprint(const Run& run, const std::string& name);

  RunDirectory directory;
  // By name. Only this job writes checkpoints here, and it erases the entry of each that it does.
  std::map<std::string, std::optional<size_t>> fingerprints = {};
};

// One thread at a time.
struct RunPair {
  // Takes ownership of the mirror, unless this job has done so before, and reads its run.
  absl::StatusOr<Run> load_mirror();

  // Whether both sides have `name`, with the same values.
  absl::StatusOr<bool> is_same(const Run& local_run, const Run& mirror_run,
                               const std::string& name);

  // Whether a newer job owns the mirror, which is for good.
  bool taken_over() const { return mirror_store && mirror_store->was_taken_over(); }

  std::string stem;
  MirrorSide local;
  MirrorSide mirror;
  // Null until the mirror has been reached. It is never opened again, which would take the run
  // back from a newer job.
  std::unique_ptr<Store> mirror_store = nullptr;
  // The tip_of() the mirror's lineage when it was last found to have nothing that this job would
  // wrongly replace.
  std::optional<std::string> accepted_tip = std::nullopt;
};

// The checkpoints of the source (see merge.h) that belong in the target, and that it has already.
absl::StatusOr<HashSet<std::string>> find_shared(RunPair& pair, const Run& local_run,
                                                 const Run& mirror_run, bool local_is_source);

// Whether a checkpoint of the source belongs in the other copy too.
bool is_mirrored(const CheckpointRecord& record, const std::string& stem);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_MIRROR_RUN_PAIR_H_
