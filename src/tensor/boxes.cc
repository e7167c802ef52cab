#include "tensor/boxes.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "base/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

using BoxGroup = std::vector<const Box*>;

int64_t end_of(const Box& box, size_t axis) { return box.start[axis] + box.shape[axis]; }

int64_t shared_length(const Box& a, const Box& b, size_t axis) {
  return std::min(end_of(a, axis), end_of(b, axis)) - std::max(a.start[axis], b.start[axis]);
}

bool boxes_meet(const Box& a, const Box& b) {
  for (size_t axis = 0; axis < a.shape.rank(); ++axis) {
    if (shared_length(a, b, axis) <= 0) return false;
  }
  return true;
}

// A plane across one axis. A box that straddles it counts on both sides.
struct BoxCut {
  size_t axis = 0;
  int64_t at = 0;
};

// Of the planes through a median start or end, the one that leaves the fewest pairs to
// compare; none if each leaves as many as there are now.
std::optional<BoxCut> best_cut(const BoxGroup& group) {
  std::optional<BoxCut> best;
  uint64_t fewest_pairs = uint64_t{group.size()} * group.size();
  std::vector<int64_t> edges(group.size());
  const auto median = edges.begin() + static_cast<ptrdiff_t>(edges.size() / 2);
  for (size_t axis = 0; axis < group.front()->shape.rank(); ++axis) {
    for (const bool by_end : {false, true}) {
      for (size_t i = 0; i < group.size(); ++i) {
        edges[i] = by_end ? end_of(*group[i], axis) : group[i]->start[axis];
      }
      std::nth_element(edges.begin(), median, edges.end());
      uint64_t below = 0;
      uint64_t above = 0;
      for (const Box* box : group) {
        below += box->start[axis] < *median ? 1 : 0;
        above += end_of(*box, axis) > *median ? 1 : 0;
      }
      if (below * below + above * above < fewest_pairs) {
        fewest_pairs = below * below + above * above;
        best = BoxCut{axis, *median};
      }
    }
  }
  return best;
}

absl::Status check_each_pair(const BoxGroup& group) {
  for (size_t i = 0; i < group.size(); ++i) {
    for (size_t j = i + 1; j < group.size(); ++j) {
      if (!boxes_meet(*group[i], *group[j])) continue;
      return absl::InvalidArgumentError(
          cat("the slices ", group[i]->to_string(), " and ", group[j]->to_string(), " overlap"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<Box> intersect(const Box& a, const Box& b) {
  if (!boxes_meet(a, b)) return std::nullopt;
  Box shared;
  for (size_t axis = 0; axis < a.shape.rank(); ++axis) {
    shared.start.push_back(std::max(a.start[axis], b.start[axis]));
    shared.shape.push_back(shared_length(a, b, axis));
  }
  return shared;
}

int64_t shared_elements(const Box& a, const Box& b) {
  if (!boxes_meet(a, b)) return 0;
  int64_t count = 1;
  for (size_t axis = 0; axis < a.shape.rank(); ++axis) count *= shared_length(a, b, axis);
  return count;
}

// Halves the boxes with planes, as a k-d tree does, until few are left to compare in pairs.
absl::Status check_disjoint(absl::Span<const Box* const> boxes) {
  // The usual case: runs of rows, in order.
  const auto out_of_order = [](const Box* a, const Box* b) {
    return a->shape.empty() || end_of(*a, 0) > b->start[0];
  };
  if (std::adjacent_find(boxes.begin(), boxes.end(), out_of_order) == boxes.end())
    return absl::OkStatus();

  constexpr size_t kFew = 16;
  // Counted in boxes looked at. A grid of n boxes takes about n (log2(n) + kFew).
  uint64_t budget = (uint64_t{1} << 22) + 512 * uint64_t{boxes.size()};
  std::vector<BoxGroup> pending(1);
  for (const Box* box : boxes) {
    if (box->shape.num_elements() != 0) pending.back().push_back(box);
  }
  while (!pending.empty()) {
    BoxGroup group = std::move(pending.back());
    pending.pop_back();
    const std::optional<BoxCut> cut = group.size() > kFew ? best_cut(group) : std::nullopt;
    const uint64_t cost = group.size() * (cut ? 1 : group.size());
    if (cost > budget) {
      // Boxes that no plane parts nearly always overlap, and then a few of them show it.
      group.resize(std::min<size_t>(group.size(), 1024));
      TFCKPT_RETURN_IF_ERROR(check_each_pair(group));
      return absl::ResourceExhaustedError(cat("the ", boxes.size(), " slices interlock past the ",
                                              "limit of what can be checked for overlaps"));
    }
    budget -= cost;
    if (!cut) {
      TFCKPT_RETURN_IF_ERROR(check_each_pair(group));
      continue;
    }
    BoxGroup below;
    BoxGroup above;
    for (const Box* box : group) {
      if (box->start[cut->axis] < cut->at) below.push_back(box);
      if (end_of(*box, cut->axis) > cut->at) above.push_back(box);
    }
    pending.push_back(std::move(above));
    pending.push_back(std::move(below));
  }
  return absl::OkStatus();
}

absl::Status check_tiling(const Shape& shape, absl::Span<const Box* const> boxes) {
  TFCKPT_RETURN_IF_ERROR(check_disjoint(boxes));
  int64_t covered = 0;
  for (const Box* box : boxes) covered += box->shape.num_elements();
  if (covered == shape.num_elements()) return absl::OkStatus();
  return absl::InvalidArgumentError(cat("the slices leave a gap: they cover ", covered, " of the ",
                                        shape.num_elements(), " elements of ", shape.to_string()));
}

absl::Status for_each_run(const Box& from, const Box& to,
                          absl::FunctionRef<absl::Status(uint64_t, uint64_t, uint64_t)> visit,
                          uint64_t first, uint64_t last) {
  const std::optional<Box> shared = intersect(from, to);
  if (!shared) return absl::OkStatus();

  // The axes that one run does not span, innermost first.
  struct Axis {
    uint64_t size;
    uint64_t from_stride;
    uint64_t to_stride;
    uint64_t at;
  };
  absl::InlinedVector<Axis, 4> outer;
  uint64_t run = 1;
  uint64_t from_position = 0;
  uint64_t to_position = 0;
  uint64_t from_stride = 1;
  uint64_t to_stride = 1;
  for (size_t axis = shared->shape.rank(); axis-- > 0;) {
    const auto size = static_cast<uint64_t>(shared->shape[axis]);
    if (run == from_stride && run == to_stride) {
      run *= size;
    } else if (size > 1) {
      outer.push_back({size, from_stride, to_stride, 0});
    }
    from_position += static_cast<uint64_t>(shared->start[axis] - from.start[axis]) * from_stride;
    to_position += static_cast<uint64_t>(shared->start[axis] - to.start[axis]) * to_stride;
    from_stride *= static_cast<uint64_t>(from.shape[axis]);
    to_stride *= static_cast<uint64_t>(to.shape[axis]);
  }

  // Skips to the last run that starts at or before `first`.
  for (auto axis = outer.rbegin(); axis != outer.rend() && from_position < first; ++axis) {
    axis->at = std::min(axis->size - 1, (first - from_position) / axis->from_stride);
    from_position += axis->at * axis->from_stride;
    to_position += axis->at * axis->to_stride;
  }

  for (bool more = true; more && from_position < last;) {
    const uint64_t start = std::max(from_position, first);
    const uint64_t end = std::min(from_position + run, last);
    if (start < end) {
      TFCKPT_RETURN_IF_ERROR(visit(start, to_position + (start - from_position), end - start));
    }
    more = false;
    for (Axis& axis : outer) {
      from_position += axis.from_stride;
      to_position += axis.to_stride;
      more = ++axis.at < axis.size;
      if (more) break;
      from_position -= axis.size * axis.from_stride;
      to_position -= axis.size * axis.to_stride;
      axis.at = 0;
    }
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
