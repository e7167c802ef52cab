// Which rank writes what. A pure function of the ranks' manifests.

#ifndef TFCKPT_SAVER_RANKS_RANK_PLAN_H_
#define TFCKPT_SAVER_RANKS_RANK_PLAN_H_

#include <vector>

#include "absl/status/statusor.h"
#include "saver/ranks/rank_messages.h"

namespace tfckpt::internal {

// A tensor that several ranks hold whole is replicated, and one of them writes it, chosen to
// even out the bytes. InvalidArgument, naming the ranks, if they disagree on the checkpoint, a
// dtype, a shape or a replica's values, or if slices overlap or leave a gap.
absl::StatusOr<WritePlan> plan_writes(const std::vector<Manifest>& ranks);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RANKS_RANK_PLAN_H_
