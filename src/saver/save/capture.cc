#include "saver/save/capture.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "checkpoint/reserved_names.h"
#include "format/bundle/byte_order.h"
#include "publish/graphs.h"
#include "tensor/views.h"
#include "tfckpt/cast.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A reader takes a step of another type, such as size_t, from the prefix instead. That of an
// object-based checkpoint does not tell it.
absl::Status check_step_type(const TensorView& view, bool object_based) {
  const bool is_signed = view.dtype == DType::kInt32 || view.dtype == DType::kInt64;
  const bool is_unsigned = view.dtype == DType::kUInt32 || view.dtype == DType::kUInt64;
  if ((is_signed || (is_unsigned && !object_based)) && view.shape.num_elements() == 1 &&
      element_count(view) == 1) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(cat("variable ", quote(view.name), " is ",
                                        describe_type(view.dtype, view.shape),
                                        ", but the step must be an int32 or int64 scalar"));
}

absl::Status check_bound_step(const TensorView& view, int64_t step) {
  TFCKPT_ASSIGN_OR_RETURN(const Tensor bound, copy_from_view(view));
  int64_t value = 0;
  TFCKPT_RETURN_IF_ERROR(
      annotate(cast_elements(view.dtype, bound.bytes().data(), DType::kInt64, &value, 1),
               cat("variable ", quote(view.name))));
  if (value == step) return absl::OkStatus();
  return absl::InvalidArgumentError(
      cat("cannot save step ", step, " while variable ", quote(view.name), " is ", value));
}

absl::Status add_step(std::vector<TensorView>& views, const CaptureOptions& options) {
  const int64_t step = options.step;
  for (const TensorView& view : views) {
    if (!is_step_name(view.name)) continue;
    TFCKPT_RETURN_IF_ERROR(check_step_type(view, options.object_based));
    return check_bound_step(view, step);
  }
  const DType dtype =
      step > std::numeric_limits<int32_t>::max() ? DType::kInt64 : options.step_dtype;
  TFCKPT_ASSIGN_OR_RETURN(const Tensor value, Tensor::create(dtype, {}, [&](void* out) {
                            return cast_elements(DType::kInt64, &step, dtype, out, 1);
                          }));
  views.push_back(view_of(std::string(kGlobalStep), value));
  return absl::OkStatus();
}

// The largest of 8, 4, 2 and 1 that is sure to divide a tensor's size in the file.
size_t size_divisor(const TensorView& view) {
  if (holds_strings(view.dtype)) return 1;
  size_t divisor = 8;
  while (byte_size(view) % divisor != 0) divisor /= 2;
  return divisor;
}

// Whether, in this order, a string or an odd size could shift a tensor that is worth mapping to an
// offset that does not suit its elements.
bool hinders_mapping(const std::vector<TensorView>& views, const std::vector<size_t>& order) {
  constexpr uint64_t kFewestMappedBytes = 4096;
  size_t divisor = 8;
  for (const size_t position : order) {
    const TensorView& view = views[position];
    if (word_size(view.dtype) > divisor && byte_size(view) >= kFewestMappedBytes) return true;
    divisor = std::min(divisor, size_divisor(view));
  }
  return false;
}

// The positions of the views in the order of the files.
std::vector<size_t> file_order(const std::vector<TensorView>& views) {
  std::vector<size_t> order(views.size());
  std::iota(order.begin(), order.end(), 0);
  const auto file_of = [&](size_t i) { return views[i].frozen ? 0 : views[i].incremental ? 1 : 2; };
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return file_of(a) != file_of(b) ? file_of(a) < file_of(b) : views[a].name < views[b].name;
  });
  if (!hinders_mapping(views, order)) return order;
  // With the larger divisors first, every offset suits its tensor, and no padding is needed.
  std::vector<size_t> divisors(views.size());
  std::transform(views.begin(), views.end(), divisors.begin(), size_divisor);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return file_of(a) != file_of(b) ? file_of(a) < file_of(b) : divisors[a] > divisors[b];
  });
  return order;
}

// Views are large, so it sorts their positions and then moves each once, along its cycle.
void sort_views(std::vector<TensorView>& views) {
  std::vector<size_t> order = file_order(views);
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

absl::StatusOr<std::vector<TensorView>> capture(const VariableSet& variables,
                                                const CaptureOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(VariableSet::Listing listing, variables.list());
  std::vector<TensorView> views = std::move(listing.views);
  for (TensorView& view : views) {
    if (view.per_rank) view.name = rank_key(view.name, options.rank);
    // Every slice of a tensor with no elements is the whole of it.
    if (view.box && view.shape.num_elements() == 0) view.box = Box::whole(view.shape);
  }
  size_t in_graph = 0;
  if (options.object_based) {  // All ranks must make the same graph.
    const auto shared = [](const TensorView& view) { return !view.per_rank; };
    in_graph = static_cast<size_t>(std::stable_partition(views.begin(), views.end(), shared) -
                                   views.begin());
  }
  TFCKPT_RETURN_IF_ERROR(add_step(views, options));
  // With the step as the save counter, a CheckpointManager that takes over numbers its own
  // checkpoints above ours.
  if (options.object_based)
    TFCKPT_RETURN_IF_ERROR(make_object_based(views, options.step, in_graph));
  sort_views(views);
  return views;
}

}  // namespace tfckpt::internal
