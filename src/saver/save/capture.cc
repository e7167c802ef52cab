#include "saver/save/capture.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "base/buffer.h"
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
size_t size_divisor(const ViewRef& tensor) {
  if (holds_strings(tensor.dtype())) return 1;
  const uint64_t bits = tensor.bytes() | 8;
  return static_cast<size_t>(bits & (0 - bits));
}

// Whether, in this order, a string or an odd size could shift a tensor that is worth mapping to an
// offset that does not suit its elements.
bool hinders_mapping(const std::vector<ViewRef>& tensors) {
  constexpr uint64_t kFewestMappedBytes = 4096;
  size_t divisor = 8;
  for (size_t i = 0; i < tensors.size(); ++i) {
    ViewRef::prefetch_after(tensors, i);
    const ViewRef& tensor = tensors[i];
    if (word_size(tensor.dtype()) > divisor && tensor.bytes() >= kFewestMappedBytes) return true;
    divisor = std::min(divisor, size_divisor(tensor));
  }
  return false;
}

// Frozen tensors come first, then incremental ones, then the rest.
int file_of(const ViewRef& tensor) {
  const TensorView* const view = tensor.view();
  return view && view->frozen ? 0 : view && view->incremental ? 1 : 2;
}

// Sorts the plain variables by name, unless their names are known to `ascend`, and sees that no
// other variable has one of them.
absl::Status sort_plain(std::vector<ViewRef>& plain, bool ascend,
                        const std::vector<TensorView>& views) {
  const auto before = [](const ViewRef& a, const ViewRef& b) { return a.name() < b.name(); };
  if (!ascend) {
    std::stable_sort(plain.begin(), plain.end(), before);
    const auto twin = std::adjacent_find(plain.begin(), plain.end(), std::not_fn(before));
    if (twin != plain.end()) return added_twice_error(twin->name());
  }
  for (const TensorView& view : views) {
    if (std::binary_search(plain.begin(), plain.end(), ViewRef(view), before)) {
      return added_twice_error(view.name);
    }
  }
  return absl::OkStatus();
}

// Adds the views to the sorted plain variables in `tensors`, and puts all in the order of the
// files.
void order_for_files(const std::vector<TensorView>& views, std::vector<ViewRef>& tensors) {
  const auto by_name = [](const ViewRef& a, const ViewRef& b) {
    return file_of(a) != file_of(b) ? file_of(a) < file_of(b) : a.name() < b.name();
  };
  std::vector<ViewRef> others = refs_to(views);
  std::stable_sort(others.begin(), others.end(), by_name);
  // A merge from the back, by search, so as to read few names where there are few views.
  const auto plain_count = static_cast<ptrdiff_t>(tensors.size());
  tensors.insert(tensors.end(), others.begin(), others.end());
  auto plain_end = tensors.begin() + plain_count;
  auto merged = tensors.end();
  for (auto other = others.rbegin(); other != others.rend(); ++other) {
    const auto place = std::upper_bound(tensors.begin(), plain_end, *other, by_name);
    merged = std::move_backward(place, plain_end, merged);
    *--merged = *other;
    plain_end = place;
  }
  if (!hinders_mapping(tensors)) return;
  // With the larger divisors first, every offset suits its tensor, and no padding is needed.
  std::stable_sort(tensors.begin(), tensors.end(), [](const ViewRef& a, const ViewRef& b) {
    return file_of(a) != file_of(b) ? file_of(a) < file_of(b) : size_divisor(a) > size_divisor(b);
  });
}

// Puts the views in the order that `tensors` has them in. They are large, so it moves each once,
// along its cycle.
void arrange_views(std::vector<TensorView>& views, std::vector<ViewRef>& tensors) {
  std::vector<size_t> order;
  order.reserve(views.size());
  for (ViewRef& tensor : tensors) {
    if (tensor.view() == nullptr) continue;
    order.push_back(static_cast<size_t>(tensor.view() - views.data()));
    tensor = ViewRef(views[order.size() - 1]);
  }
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

absl::StatusOr<Captured> capture(const VariableSet& variables, const CaptureOptions& options) {
  Captured captured;
  std::vector<ViewRef>& tensors = captured.tensors;
  reserve_on_huge_pages(tensors, variables.size() + 1);
  bool ascend = true;
  const auto take = [&](const MemorySource& source, const TensorView& view) {
    if (options.all_views || options.object_based || is_step_name(view.name)) return false;
    ascend = ascend && (tensors.empty() || tensors.back().name() < source.name());
    tensors.emplace_back(source, view);
    return true;
  };
  TFCKPT_ASSIGN_OR_RETURN(VariableSet::Listing listing, variables.list(nullptr, take));
  std::vector<TensorView>& views = captured.views = std::move(listing.views);
  TFCKPT_RETURN_IF_ERROR(sort_plain(tensors, ascend, views));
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
  order_for_files(views, tensors);
  arrange_views(views, tensors);
  return captured;
}

}  // namespace tfckpt::internal
