// What one copy of a run is to record when it follows the other. Nothing here touches a disk.
//
// The source is the copy that leads, and the target the one that follows. Mostly the source is the
// local run; when a job resumes from the mirror, it is the other way round.

#ifndef TFCKPT_SAVER_MIRROR_MERGE_H_
#define TFCKPT_SAVER_MIRROR_MERGE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "base/hash_table.h"
#include "locate/run.h"
#include "store/commit_plan.h"
#include "store/retention.h"

namespace tfckpt::internal {

// The recorded step, or else the number in the name, or else -1.
int64_t step_in(const Run& run, const std::string& name);

struct Merge {
  std::string_view stem;
  // The checkpoints that are the same on both sides, or will be once the commit is made.
  HashSet<std::string> shared;
  // Either shared, or the target's own.
  std::string latest;
  // The target's other checkpoints beyond this step are of a branch that the run has left.
  int64_t agree_until = 0;
  // Decides over those that only the target has. Null keeps them all.
  const RetentionPolicy* retention = nullptr;
};

// Shared checkpoints get the source's records. A pin in the target holds until the source unpins.
Change plan_merge(const Run& source, const Run& target, const Merge& merge);

// The target with one more checkpoint, and the same latest.
Change plan_addition(const Run& target, std::string_view stem, CheckpointRecord record);

// Whether committing `change` would make a difference.
bool would_change(const Run& target, const Change& change);

// Whether a pin forbids replacing the target's checkpoint `name` with the source's.
bool pin_forbids_replacing(const Run& source, const Run& target, const std::string& name);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_MIRROR_MERGE_H_
