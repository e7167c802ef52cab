// Which rank writes what. A pure function of the ranks' manifests.

#ifndef TFCKPT_SAVER_RANKS_RANK_PLAN_H_
#define TFCKPT_SAVER_RANKS_RANK_PLAN_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tfckpt::internal {

// From each rank's encoded manifest, gives each a bit per claim: whether it writes that one.
// Consumes the messages.
//
// A tensor that several ranks hold whole is replicated, and one of them writes it, chosen to
// even out the bytes. InvalidArgument, naming the ranks, if they disagree on the checkpoint, a
// dtype, a shape or a replica's values, or if slices overlap or leave a gap.
absl::StatusOr<std::vector<std::string>> plan_ranks(std::vector<std::string>& manifests);

inline bool is_assigned(std::string_view bits, size_t claim) {
  return claim / 8 < bits.size() && (bits[claim / 8] >> (claim % 8) & 1) != 0;
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RANKS_RANK_PLAN_H_
