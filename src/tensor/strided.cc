#include "tfckpt/strided.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <optional>
#include <utility>

#include "base/out_of_memory.h"
#include "base/text.h"
#include "tensor/strided_copy.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::StridedAxes;
using internal::StridedAxis;

// The fewest axes that visit the same elements in the same order. None if the
// distance between two elements could overflow.
std::optional<StridedAxes> simplest_axes(const Strided& tensor, int64_t element_size) {
  constexpr int64_t kFarthest = std::numeric_limits<int64_t>::max() / 4;
  StridedAxes axes;
  int64_t room = kFarthest / element_size;
  for (size_t i = 0; i < tensor.shape.rank(); ++i) {
    const int64_t size = tensor.shape[i];
    const int64_t stride = tensor.strides[i];
    if (size == 1) continue;
    if (stride > room / size || stride < -room / size) return std::nullopt;
    room -= std::abs(stride) * size;

    const StridedAxis axis{size, stride * element_size};
    if (!axes.empty() && axes.back().stride == axis.stride * size) {
      axes.back() = {axes.back().size * size, axis.stride};
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

// Whether two elements have the same address.
bool elements_overlap(StridedAxes axes) {
  for (StridedAxis& axis : axes) axis.stride = std::abs(axis.stride);
  std::sort(axes.begin(), axes.end(),
            [](const StridedAxis& a, const StridedAxis& b) { return a.stride < b.stride; });
  if (axes.front().stride == 0) return true;

  // An axis that steps over all the shorter ones adds no overlap. Nearly always all do.
  size_t woven = 0;
  int64_t reach = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].stride <= reach) woven = i + 1;
    reach += axes[i].stride * (axes[i].size - 1);
  }
  axes.resize(woven);

  // The others are settled by listing their offsets, or if those are too many, distrusted.
  constexpr size_t kMostOffsets = size_t{1} << 20;
  std::vector<int64_t> offsets = {0};
  for (const StridedAxis& axis : axes) {
    const size_t known = offsets.size();
    if (static_cast<size_t>(axis.size) > kMostOffsets / known) return true;
    for (int64_t step = 1; step < axis.size; ++step) {
      for (size_t i = 0; i < known; ++i) offsets.push_back(offsets[i] + step * axis.stride);
    }
  }
  std::sort(offsets.begin(), offsets.end());
  return std::adjacent_find(offsets.begin(), offsets.end()) != offsets.end();
}

class StridedSource final : public Source {
 public:
  StridedSource(std::string name, std::function<absl::StatusOr<Strided>()> locate)
      : name_(std::move(name)), locate_(std::move(locate)) {}

  absl::Status list(std::vector<TensorView>& views) override {
    const absl::StatusOr<Strided> tensor =
        locate_ ? locate_() : absl::InvalidArgumentError("it has no function to locate it");
    if (!tensor.ok()) {
      return internal::annotate(tensor.status(), "variable " + internal::quote(name_));
    }
    TFCKPT_ASSIGN_OR_RETURN(TensorView view, strided_view(name_, *tensor));
    views.push_back(std::move(view));
    return absl::OkStatus();
  }

 private:
  std::string name_;
  std::function<absl::StatusOr<Strided>()> locate_;
};

}  // namespace

absl::StatusOr<TensorView> strided_view(std::string name, const Strided& tensor) try {
  TensorView view;
  view.name = std::move(name);
  view.dtype = tensor.dtype;
  view.shape = tensor.shape;
  view.data = const_cast<void*>(tensor.data);
  view.read_only = tensor.read_only;
  TFCKPT_RETURN_IF_ERROR(internal::check_view(view));
  if (tensor.strides.empty()) return view;

  const auto refuse = [&](const char* reason) {
    return absl::InvalidArgumentError(internal::cat(
        "variable ", internal::quote(view.name), " has the shape ", view.shape.to_string(),
        " and the strides ", Shape(tensor.strides).to_string(), ", ", reason));
  };
  if (tensor.strides.size() != tensor.shape.rank()) return refuse("which differ in number");
  if (internal::element_count(view) == 0) return view;

  const bool strings = holds_strings(view.dtype);
  const size_t element_size = strings ? sizeof(std::string) : dtype_size(view.dtype);
  const auto step = static_cast<int64_t>(element_size);
  std::optional<StridedAxes> axes = simplest_axes(tensor, step);
  if (!axes) return refuse("which reach beyond any memory");
  if (axes->empty() || (axes->size() == 1 && axes->front().stride == step)) return view;
  if (strings) return refuse("but strings must be row-major");

  view.read_only = view.read_only || elements_overlap(*axes);
  view.copier = internal::strided_copier(static_cast<uint8_t*>(std::exchange(view.data, nullptr)),
                                         element_size, *std::move(axes));
  return view;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

std::shared_ptr<Source> strided_source(std::string name,
                                       std::function<absl::StatusOr<Strided>()> locate) {
  return std::make_shared<StridedSource>(std::move(name), std::move(locate));
}

}  // namespace tfckpt
