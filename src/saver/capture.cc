#include "saver/capture.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "bundle/graphs.h"
#include "saver/matching.h"
#include "tensor/views.h"
#include "tfckpt/cast.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status check_bound_step(const TensorView& view, int64_t step) {
  if (!is_step_type(view.dtype, view.shape)) {
    return absl::InvalidArgumentError(cat("variable ", quote(view.name), " is ",
                                          describe_type(view.dtype, view.shape),
                                          ", but the step must be an int32 or int64 scalar"));
  }
  TFCKPT_ASSIGN_OR_RETURN(const Tensor bound, copy_from_view(view));
  int64_t value = 0;
  TFCKPT_RETURN_IF_ERROR(cast_elements(view.dtype, bound.bytes().data(), DType::kInt64, &value, 1));
  if (value == step) return absl::OkStatus();
  return absl::InvalidArgumentError(
      cat("cannot save step ", step, " while variable ", quote(view.name), " is ", value));
}

absl::Status add_step(std::vector<TensorView>& views, int64_t step, DType dtype) {
  for (const TensorView& view : views) {
    if (is_step_name(view.name)) return check_bound_step(view, step);
  }
  if (step > std::numeric_limits<int32_t>::max()) dtype = DType::kInt64;
  TFCKPT_ASSIGN_OR_RETURN(const Tensor value, Tensor::create(dtype, {}, [&](void* out) {
                            return cast_elements(DType::kInt64, &step, dtype, out, 1);
                          }));
  views.push_back(view_of(std::string(kGlobalStep), value));
  return absl::OkStatus();
}

// Views are large, so it sorts their positions and then moves each once, along its cycle.
void sort_views(std::vector<TensorView>& views) {
  std::vector<size_t> order(views.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return views[a].frozen != views[b].frozen ? views[a].frozen : views[a].name < views[b].name;
  });
  for (size_t first = 0; first < order.size(); ++first) {
    if (order[first] == first) continue;
    TensorView displaced = std::move(views[first]);
    size_t hole = first;
    for (; order[hole] != first; hole = std::exchange(order[hole], hole)) {
      views[hole] = std::move(views[order[hole]]);
    }
    views[hole] = std::move(displaced);
    order[hole] = hole;
  }
}

}  // namespace

absl::StatusOr<Capture> capture(const VariableSet& variables, int64_t step, DType step_dtype,
                                const SaverOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(VariableSet::Listing listing, variables.list());
  Capture result{std::move(listing.views), std::nullopt};
  TFCKPT_RETURN_IF_ERROR(add_step(result.views, step, step_dtype));
  // With the step as the save counter, a CheckpointManager that takes over numbers its own
  // checkpoints above ours.
  if (options.write_object_graph) TFCKPT_RETURN_IF_ERROR(make_object_based(result.views, step));
  sort_views(result.views);
  if (options.write_meta_graph) {
    TFCKPT_ASSIGN_OR_RETURN(result.meta, make_meta_graph(result.views));
  }
  return result;
}

}  // namespace tfckpt::internal
