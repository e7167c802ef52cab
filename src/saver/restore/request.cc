#include "saver/restore/request.h"

#include <algorithm>
#include <vector>

#include "checkpoint/reserved_names.h"
#include "tensor/mapped_names.h"
#include "tensor/rearranged_view.h"
#include "tfckpt/names.h"

namespace tfckpt::internal {
namespace {

bool any_matches(const std::vector<std::string>& patterns, std::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const std::string& pattern) { return name_matches(pattern, name); });
}

}  // namespace

bool is_excluded(const RestoreRequest& request, std::string_view name) {
  if (request.purpose == RestorePurpose::kWarmStart && is_bookkeeping(name)) {
    return true;
  }
  return any_matches(request.options.exclude, name) || leaves_alone(request.options.mapping, name);
}

bool renames(const RestoreOptions& options) {
  return !options.rename.empty() || changes_names(options.mapping);
}

std::optional<std::string> stored_name(const RestoreOptions& options, std::string_view name) {
  const std::optional<std::string> published = published_name(options.mapping, name);
  return published ? std::optional(options.rename.apply(*published)) : std::nullopt;
}

std::optional<size_t> find_tensor(const RestoreRequest& request, const TensorView& view,
                                  const std::string& wanted) {
  const Checkpoint& checkpoint = request.checkpoint;
  if (!view.per_rank) return checkpoint.find(wanted);
  const std::optional<size_t> own = checkpoint.find_exact(rank_key(wanted, request.rank));
  return own || request.rank > 0 ? own : checkpoint.find(wanted);
}

bool shape_fits(const RestoreRequest& request, const TensorView& view, size_t tensor) {
  const Shape shape = request.checkpoint.shape(tensor);
  const Mapping::Transpose* const rule = transpose_for(request.options.mapping, view.name);
  if (rule == nullptr) return shape == view.shape;
  const absl::StatusOr<std::vector<int>> order = axis_order(rule->axes, shape);
  return order.ok() && reordered(shape, *order) == view.shape;
}

}  // namespace tfckpt::internal
