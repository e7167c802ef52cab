// Host memory only gets other strides. Any other Copier is wrapped in one that moves the runs of
// elements which are contiguous in it, and makes those as long as bounded memory allows.

#include "tensor/rearranged_view.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/text.h"
#include "tensor/banded_copier.h"
#include "tensor/boxes.h"
#include "tensor/strided_copy.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/strided.h"

namespace tfckpt::internal {
namespace {

// The most that is staged for, or asked of, the wrapped copier at a time.
constexpr size_t kStagedBytes = size_t{2} << 20;

// In elements.
Shape dense_strides(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (size_t axis = shape.rank(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

// Where the elements are, if the view is plain or strided memory. It must hold some.
std::optional<Strided> host_layout(const TensorView& view) {
  const Shape& shape = view.held_shape();
  const Shape dense = dense_strides(shape);
  Strided layout{view.dtype, shape, {dense.begin(), dense.end()}, view.data, view.read_only};
  if (!view.copier) return layout;
  const StridedCopier* const copier = StridedCopier::of(view);
  if (copier == nullptr) return std::nullopt;

  // Each of the copier's axes stands for one or more neighbours in the shape.
  layout.data = copier->origin();
  auto merged = copier->axes().rbegin();
  int64_t inner = 1;
  for (size_t axis = shape.rank(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (inner == merged->size) {
      ++merged;
      inner = 1;
    }
    layout.strides[axis] = merged->stride / static_cast<int64_t>(dtype_size(view.dtype)) * inner;
    inner *= shape[axis];
  }
  return layout;
}

absl::StatusOr<TensorView> with_layout(TensorView view, const Strided& layout) {
  TFCKPT_ASSIGN_OR_RETURN(TensorView strided, strided_view(view.name, layout));
  view.data = strided.data;
  view.copier = std::move(strided.copier);
  return view;
}

// A box of what another copier holds.
class WindowCopier final : public Copier {
 public:
  WindowCopier(const TensorView& base, Box window)
      : base_(base.copier),
        held_(held_box(base)),
        window_(std::move(window)),
        size_(dtype_size(base.dtype)) {}

  // Runs that lie close together are fetched in one call, with the gaps between them.
  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    constexpr uint64_t kLongestGap = uint64_t{64} << 10;
    constexpr size_t kMostRuns = size_t{1} << 14;
    std::vector<Run> runs;
    std::vector<uint8_t> scratch;
    TFCKPT_RETURN_IF_ERROR(visit_runs(offset, out.size(), [&](const Run& run) {
      if (!runs.empty() && (run.start - runs.back().end > kLongestGap || runs.size() == kMostRuns ||
                            run.end - runs.front().start > kStagedBytes)) {
        TFCKPT_RETURN_IF_ERROR(fetch(runs, scratch, out));
        runs.clear();
      }
      runs.push_back(run);
      return absl::OkStatus();
    }));
    return runs.empty() ? absl::OkStatus() : fetch(runs, scratch, out);
  }

  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    return visit_runs(offset, in.size(), [&](const Run& run) {
      return base_->write(run.start, in.subspan(run.in_range, run.end - run.start));
    });
  }

  size_t preferred_bytes() const override { return base_->preferred_bytes(); }

 private:
  // Bytes of the base, and where they are in the range that is moved.
  struct Run {
    uint64_t start;
    uint64_t end;
    size_t in_range;
  };

  absl::Status visit_runs(uint64_t offset, size_t bytes,
                          absl::FunctionRef<absl::Status(const Run&)> visit) const {
    const auto in_bytes = [&](uint64_t from, uint64_t to, uint64_t count) {
      return visit({to * size_, (to + count) * size_, from * size_ - offset});
    };
    return for_each_run(window_, held_, in_bytes, offset / size_, (offset + bytes) / size_);
  }

  absl::Status fetch(const std::vector<Run>& runs, std::vector<uint8_t>& scratch,
                     absl::Span<uint8_t> out) const {
    const uint64_t start = runs.front().start;
    const size_t bytes = runs.back().end - start;
    if (runs.size() == 1) return base_->read(start, out.subspan(runs.front().in_range, bytes));
    if (scratch.size() < bytes) scratch.resize(bytes);
    TFCKPT_RETURN_IF_ERROR(base_->read(start, {scratch.data(), bytes}));
    for (const Run& run : runs) {
      std::memcpy(&out[run.in_range], &scratch[run.start - start], run.end - run.start);
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<Copier> base_;
  const Box held_;
  const Box window_;
  const size_t size_;
};

// What another copier holds, with its axes reordered. A range is cut into boxes, and each box is
// staged in the order of the base.
class TransposingCopier final : public Copier {
 public:
  TransposingCopier(TensorView base, absl::Span<const int> order)
      : base_(std::move(base)),
        shape_(reordered(base_.held_shape(), order)),
        strides_(dense_strides(shape_)),
        to_base_(inverse_order(order)) {
    base_.shape = Shape(base_.held_shape());
    base_.box.reset();
  }

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    return move_range(false, offset, out.data(), out.size());
  }

  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    return move_range(true, offset, in.data(), in.size());
  }

 private:
  // The largest box that starts at an element and is one run of at most `most`.
  Box box_at(int64_t position, int64_t most) const {
    Box box = Box::whole(shape_);
    for (size_t axis = 0; axis < shape_.rank(); ++axis) {
      box.start[axis] = position / strides_[axis] % shape_[axis];
      box.shape[axis] = 1;
      if (position % strides_[axis] != 0 || most < strides_[axis]) continue;
      box.shape[axis] = std::min(shape_[axis] - box.start[axis], most / strides_[axis]);
      break;
    }
    return box;
  }

  absl::Status move_range(bool to_base, uint64_t offset, const uint8_t* range, size_t bytes) const {
    const size_t size = dtype_size(base_.dtype);
    const Shape strides = reordered(strides_, to_base_);
    const std::unique_ptr<uint8_t[]> staged(new uint8_t[std::min(bytes, kStagedBytes)]);
    for (size_t done = 0; done < bytes;) {
      const Box shown = box_at(static_cast<int64_t>((offset + done) / size),
                               static_cast<int64_t>((bytes - done) / size));
      const Box box = reordered(shown, to_base_);
      const Strided layout{base_.dtype, box.shape, {strides.begin(), strides.end()}, range + done};
      TFCKPT_ASSIGN_OR_RETURN(const TensorView in_range, strided_view(base_.name, layout));
      WindowCopier in_base(base_, box);
      const uint64_t box_bytes = byte_size(in_range);
      for (uint64_t at = 0; at < box_bytes; at += kStagedBytes) {
        const absl::Span<uint8_t> piece(staged.get(),
                                        std::min<uint64_t>(kStagedBytes, box_bytes - at));
        TFCKPT_RETURN_IF_ERROR(to_base ? load_from_view(in_range, at, piece)
                                       : in_base.read(at, piece));
        TFCKPT_RETURN_IF_ERROR(to_base ? in_base.write(at, piece)
                                       : store_in_view(in_range, at, piece));
      }
      done += box_bytes;
    }
    return absl::OkStatus();
  }

  TensorView base_;
  const Shape shape_;
  const Shape strides_;
  const std::vector<int> to_base_;
};

// Whether the elements come in another order. Axes of one element make no difference.
bool moves_elements(const Shape& shape, std::vector<int> order) {
  const auto is_single = [&](int axis) { return shape[static_cast<size_t>(axis)] == 1; };
  return shape.num_elements() > 0 &&
         !std::is_sorted(order.begin(), std::remove_if(order.begin(), order.end(), is_single));
}

}  // namespace

absl::StatusOr<std::vector<int>> axis_order(absl::Span<const int> axes, const Shape& shape) {
  std::vector<int> backwards(shape.rank());
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  if (axes.empty()) return backwards;
  std::vector<int> order(axes.begin(), axes.end());
  if (std::is_permutation(order.begin(), order.end(), backwards.begin(), backwards.end())) {
    return order;
  }
  return absl::InvalidArgumentError(cat("the axes ", Shape(order).to_string(),
                                        " do not reorder the stored shape ", shape.to_string()));
}

std::vector<int> inverse_order(absl::Span<const int> order) {
  std::vector<int> inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    inverse[static_cast<size_t>(order[i])] = static_cast<int>(i);
  }
  return inverse;
}

Shape reordered(const Shape& shape, absl::Span<const int> order) {
  Shape result;
  for (const int axis : order) result.push_back(shape[static_cast<size_t>(axis)]);
  return result;
}

absl::StatusOr<TensorView> transposed_view(const TensorView& view, absl::Span<const int> axes) {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<int> order, axis_order(axes, view.shape));
  TensorView result = view;
  result.shape = reordered(view.shape, order);
  if (view.box) result.box = reordered(*view.box, order);
  if (!moves_elements(view.held_shape(), order)) return result;

  if (std::optional<Strided> layout = host_layout(view)) {
    const Shape strides = reordered(Shape(layout->strides), order);
    layout->shape = result.held_shape();
    layout->strides.assign(strides.begin(), strides.end());
    return with_layout(std::move(result), *layout);
  }
  result.copier = banded_copier(std::make_shared<TransposingCopier>(view, order), byte_size(view));
  return result;
}

absl::StatusOr<TensorView> window_view(const TensorView& view, const Box& box) {
  TensorView result = view;
  result.box = box;
  const Box held = held_box(view);
  if (box == held || box.shape.num_elements() == 0) return result;

  if (std::optional<Strided> layout = host_layout(view)) {
    const size_t size = holds_strings(view.dtype) ? sizeof(std::string) : dtype_size(view.dtype);
    int64_t first = 0;
    for (size_t axis = 0; axis < box.shape.rank(); ++axis) {
      first += (box.start[axis] - held.start[axis]) * layout->strides[axis];
    }
    layout->data = static_cast<const uint8_t*>(layout->data) + first * static_cast<int64_t>(size);
    layout->shape = box.shape;
    return with_layout(std::move(result), *layout);
  }
  result.copier = std::make_shared<WindowCopier>(view, box);
  return result;
}

}  // namespace tfckpt::internal
