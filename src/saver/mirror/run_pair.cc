#include "saver/mirror/run_pair.h"

#include <utility>

#include "saver/mirror/held_checkpoint.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<std::optional<size_t>> MirrorSide::fingerprint(const Run& run,
                                                              const std::string& name) {
  if (!run.present.contains(name)) return std::optional<size_t>();
  if (const auto known = fingerprints.find(name); known != fingerprints.end()) return known->second;
  const absl::StatusOr<HeldCheckpoint> held = HeldCheckpoint::open(directory, name);
  if (!held.ok() && !absl::IsDataLoss(held.status())) return held.status();
  return fingerprints[name] = held.ok() ? std::optional(held->fingerprint()) : std::nullopt;
}

absl::StatusOr<Run> RunPair::load_mirror() {
  if (!mirror_store) {
    StoreOptions options;
    // Every time in the mirror is copied from the local run.
    options.now = [] { return 0.0; };
    TFCKPT_ASSIGN_OR_RETURN(mirror_store, Store::open(mirror.directory, stem, std::move(options)));
  }
  return mirror_store->load();
}

absl::StatusOr<bool> RunPair::is_same(const Run& local_run, const Run& mirror_run,
                                      const std::string& name) {
  if (!local_run.present.contains(name) || !mirror_run.present.contains(name)) return false;
  TFCKPT_ASSIGN_OR_RETURN(const std::optional<size_t> here, local.fingerprint(local_run, name));
  TFCKPT_ASSIGN_OR_RETURN(const std::optional<size_t> there, mirror.fingerprint(mirror_run, name));
  return here && here == there;
}

absl::StatusOr<HashSet<std::string>> find_shared(RunPair& pair, const Run& local_run,
                                                 const Run& mirror_run, bool local_is_source) {
  HashMap<std::string, bool> abandoned_in_target;
  for (const CheckpointRecord& record :
       (local_is_source ? mirror_run : local_run).inventory.records)
    abandoned_in_target[record.name] = record.abandoned;

  HashSet<std::string> shared;
  for (const CheckpointRecord& record :
       (local_is_source ? local_run : mirror_run).inventory.records) {
    const auto other = abandoned_in_target.find(record.name);
    if (!is_mirrored(record, pair.stem) || other == abandoned_in_target.end()) continue;
    // The target's copy may have been abandoned for damage that its index does not show.
    if (other->second && !record.abandoned) continue;
    TFCKPT_ASSIGN_OR_RETURN(const bool same, pair.is_same(local_run, mirror_run, record.name));
    if (same) shared.insert(record.name);
  }
  return shared;
}

bool is_mirrored(const CheckpointRecord& record, const std::string& stem) {
  return has_stem(record.name, stem) && !is_elsewhere(record.name) &&
         (!record.abandoned || record.pinned);
}

}  // namespace tfckpt::internal
