#include "saver/ranks/rank_plan.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/hash_table.h"
#include "base/text.h"
#include "tensor/boxes.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

struct Holder {
  size_t rank;
  size_t index;
  const Manifest::Entry* entry;

  const Piece& piece() const { return entry->piece; }
};

// Ranks that hold the same elements, of which one writes them.
using Replicas = absl::Span<const Holder>;

absl::Status disagreement(const Holder& a, const std::string& one, const Holder& b,
                          const std::string& other) {
  return absl::InvalidArgumentError(cat("variable ", quote(a.piece().name), " is ", one,
                                        " on rank ", a.rank, " but ", other, " on rank ", b.rank));
}

absl::Status check_alike(const std::vector<Holder>& holders) {
  const Piece& first = holders[0].piece();
  const auto form = [](const Piece& piece) { return piece.box ? "a slice" : "whole"; };
  for (const Holder& holder : holders) {
    const Piece& piece = holder.piece();
    if (piece.dtype != first.dtype || piece.shape != first.shape) {
      return disagreement(holders[0], describe_type(first.dtype, first.shape), holder,
                          describe_type(piece.dtype, piece.shape));
    }
    if (piece.box.has_value() != first.box.has_value()) {
      return disagreement(holders[0], form(first), holder, form(piece));
    }
  }
  return absl::OkStatus();
}

absl::Status check_same_values(Replicas replicas) {
  for (const Holder& holder : replicas) {
    if (holder.piece().masked_crc != replicas[0].piece().masked_crc) {
      return absl::InvalidArgumentError(
          cat("variable ", quote(holder.piece().name), " differs between ranks ", replicas[0].rank,
              " and ", holder.rank,
              ", and only one copy would be stored; if each rank has its own, use "
              "Variables::mark_per_rank"));
    }
  }
  return absl::OkStatus();
}

bool box_before(const Holder& a, const Holder& b) {
  const Box& x = *a.piece().box;
  const Box& y = *b.piece().box;
  const auto before = [](const Shape& p, const Shape& q) {
    return std::lexicographical_compare(p.begin(), p.end(), q.begin(), q.end());
  };
  return x.start != y.start ? before(x.start, y.start) : before(x.shape, y.shape);
}

absl::Status tiling_error(const absl::Status& status, const std::vector<Holder>& holders) {
  constexpr size_t kMostShown = 8;
  std::string text = cat("variable ", quote(holders[0].piece().name), ": ", status.message(), " (");
  for (size_t i = 0; i < std::min(holders.size(), kMostShown); ++i) {
    text += cat(i == 0 ? "" : ", ", "rank ", holders[i].rank, " has ",
                holders[i].piece().box->to_string());
  }
  return {status.code(), cat(text, holders.size() > kMostShown ? ", ...)" : ")")};
}

// Sorts one tensor's holders, and appends a set of replicas for each distinct part of it.
absl::Status split_into_parts(std::vector<Holder>& holders, bool check_replicas,
                              std::vector<Replicas>& parts) {
  TFCKPT_RETURN_IF_ERROR(check_alike(holders));
  const Piece& tensor = holders[0].piece();
  if (!tensor.box || tensor.shape.num_elements() == 0) {
    parts.emplace_back(holders);
    return absl::OkStatus();
  }

  if (!std::is_sorted(holders.begin(), holders.end(), box_before)) {
    std::stable_sort(holders.begin(), holders.end(), box_before);
  }
  std::vector<const Box*> boxes;
  for (size_t begin = 0, end = 0; begin < holders.size(); begin = end) {
    const Box& box = *holders[begin].piece().box;
    while (end < holders.size() && *holders[end].piece().box == box) ++end;
    if (box.shape.num_elements() == 0) continue;
    // Unchecked, a repeated box is as likely a wrong offset, and would drop a rank's values.
    if (end - begin > 1 && !check_replicas) {
      return tiling_error(absl::InvalidArgumentError(
                              cat("several slices overlap at ", box.to_string(),
                                  "; if they are replicas, set SaverOptions::check_replicas")),
                          holders);
    }
    boxes.push_back(&box);
    parts.emplace_back(holders.data() + begin, end - begin);
  }
  const absl::Status tiled = check_tiling(tensor.shape, boxes);
  return tiled.ok() ? tiled : tiling_error(tiled, holders);
}

// What has one holder is placed first, then the rest from the largest down, each with the
// holder that has least so far. Frozen and incremental parts are balanced apart, so that they stay
// with the rank that has their hashes.
void assign_writers(std::vector<Replicas>& parts, WritePlan& plan) {
  const auto shared = std::stable_partition(parts.begin(), parts.end(),
                                            [](Replicas part) { return part.size() == 1; });
  std::stable_sort(shared, parts.end(),
                   [](Replicas a, Replicas b) { return a[0].piece().size > b[0].piece().size; });
  std::vector<uint64_t> tracked_loads(plan.size());
  std::vector<uint64_t> other_loads(plan.size());
  for (const Replicas part : parts) {
    const std::vector<uint64_t>& loads = part[0].entry->tracked ? tracked_loads : other_loads;
    const Holder& writer = *std::min_element(
        part.begin(), part.end(),
        [&](const Holder& a, const Holder& b) { return loads[a.rank] < loads[b.rank]; });
    // Ranks need not agree on the marks, and the writer's own count.
    (writer.entry->tracked ? tracked_loads : other_loads)[writer.rank] += writer.piece().size + 1;
    char& byte = plan[writer.rank].writes[writer.index / 8];
    byte = static_cast<char>(byte | 1 << (writer.index % 8));
  }
}

absl::Status check_same_save(const Manifest& first, const Manifest& other, size_t rank) {
  if (other.checkpoint != first.checkpoint) {
    return absl::InvalidArgumentError(
        cat("the ranks disagree on the step or the prefix: rank 0 saves ", quote(first.checkpoint),
            " but rank ", rank, " saves ", quote(other.checkpoint)));
  }
  if (other.check_replicas != first.check_replicas) {
    return absl::InvalidArgumentError(
        cat("ranks 0 and ", rank, " disagree on SaverOptions::check_replicas"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<WritePlan> plan_writes(const std::vector<Manifest>& ranks) {
  WritePlan plan(ranks.size());
  std::vector<std::vector<Holder>> tensors;
  HashMap<absl::string_view, size_t> tensor_of;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    TFCKPT_RETURN_IF_ERROR(check_same_save(ranks[0], ranks[rank], rank));
    const std::vector<Manifest::Entry>& entries = ranks[rank].entries;
    plan[rank].writes.resize((entries.size() + 7) / 8);
    for (size_t index = 0; index < entries.size(); ++index) {
      const auto [place, is_new] = tensor_of.emplace(entries[index].piece.name, tensors.size());
      if (is_new) tensors.emplace_back();
      tensors[place->second].push_back({rank, index, &entries[index]});
    }
  }

  std::vector<Replicas> parts;
  for (std::vector<Holder>& holders : tensors) {
    TFCKPT_RETURN_IF_ERROR(split_into_parts(holders, ranks[0].check_replicas, parts));
  }
  for (const Replicas part : parts) TFCKPT_RETURN_IF_ERROR(check_same_values(part));
  assign_writers(parts, plan);
  return plan;
}

}  // namespace tfckpt::internal
