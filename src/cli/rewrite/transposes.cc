#include "cli/rewrite/transposes.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "checkpoint/scatter.h"
#include "cli/text.h"
#include "tensor/rearranged_view.h"
#include "tensor/views.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// Gives a tensor's bytes with its axes reordered. The source can be read only from front to back,
// so each band of the result takes a pass over it. Bands are large enough for a few passes to do.
class TransposingReader {
 public:
  TransposingReader(LazyTensor source, std::vector<int> order)
      : source_(std::move(source)), order_(std::move(order)) {}

  absl::Status operator()(MutableBytes out) {
    while (!out.empty()) {
      if (taken_ == band_.size()) TFCKPT_RETURN_IF_ERROR(load_next_band());
      const MutableBytes piece = out.subspan(0, band_.size() - taken_);
      TFCKPT_RETURN_IF_ERROR(internal::load_from_view(reordered_band_, taken_, piece));
      taken_ += piece.size();
      out.remove_prefix(piece.size());
    }
    return absl::OkStatus();
  }

 private:
  absl::Status load_next_band() {
    constexpr uint64_t kBandBytes = 64 << 20;
    constexpr uint64_t kMostPasses = 16;
    const auto axis = static_cast<size_t>(order_[0]);
    const uint64_t bands = std::min(
        {source_.bytes / kBandBytes + 1, kMostPasses, static_cast<uint64_t>(source_.shape[axis])});
    TensorView view;
    view.name = source_.name;
    view.dtype = source_.dtype;
    view.shape = source_.shape;
    view.box = Box::part(view.shape, axis, next_band_++, static_cast<int>(bands));
    // Opening checks that the files are long enough, and so that the size is safe to allocate.
    TFCKPT_ASSIGN_OR_RETURN(const Stream stream, source_.open());
    band_.resize(internal::byte_size(view));
    view.data = band_.data();

    const Box whole = Box::whole(view.shape);
    uint64_t done = 0;
    TFCKPT_RETURN_IF_ERROR(internal::drain(*stream, source_.bytes, [&](Bytes chunk) {
      return internal::scatter(whole, std::exchange(done, done + chunk.size()), chunk, view);
    }));
    TFCKPT_ASSIGN_OR_RETURN(reordered_band_, internal::transposed_view(view, order_));
    taken_ = 0;
    return absl::OkStatus();
  }

  LazyTensor source_;
  std::vector<int> order_;
  int next_band_ = 0;
  // In the source's order.
  std::vector<uint8_t> band_;
  TensorView reordered_band_;
  size_t taken_ = 0;
};

absl::Status transpose_lazily(LazyTensor& tensor, const std::vector<int>& axes) {
  if (!tensor.readable.ok()) return absl::OkStatus();
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<int> order, internal::axis_order(axes, tensor.shape));
  if (std::is_sorted(order.begin(), order.end())) return absl::OkStatus();
  if (holds_strings(tensor.dtype)) return absl::InvalidArgumentError("it holds strings");
  LazyTensor source = tensor;
  source.bytes = source.count() * dtype_size(source.dtype);
  tensor.shape = internal::reordered(source.shape, order);
  tensor.open = [source = std::move(source), order]() -> absl::StatusOr<Stream> {
    return make_stream(source.bytes, TransposingReader(source, order));
  };
  return absl::OkStatus();
}

}  // namespace

void Transposes::add_options(Usage& usage) {
  usage.add({"--transpose", "PATTERN[=AXES]",
             "Reverse the axes of the matching tensors, or put them in an order such as 3,2,0,1.",
             Arity::kRepeated, [this](const std::string& word) { return add_rule(word); }});
  usage.note(
      "Axis i of a transpose's result is the source's axis AXES[i]. It holds 64 MiB of a tensor in "
      "memory, or a sixteenth if that is more.");
}

absl::Status Transposes::add_rule(const std::string& word) {
  const size_t equals = word.rfind('=');
  Mapping::Transpose& rule = rules_.emplace_back();
  rule.pattern = word.substr(0, equals);
  if (equals == std::string::npos) return absl::OkStatus();
  const std::string axes = word.substr(equals + 1);
  for (const absl::string_view axis : absl::StrSplit(axes, ',')) {
    if (absl::SimpleAtoi(axis, &rule.axes.emplace_back())) continue;
    return absl::InvalidArgumentError(quote(axes) + " is not an order of axes, such as 3,2,0,1");
  }
  return absl::OkStatus();
}

absl::Status Transposes::apply(const TensorList& source, std::vector<PlannedTensor>& plan) const {
  std::vector<bool> matched(rules_.size());
  // Those of the first rule that matches.
  const auto axes_for = [&](const std::string& name) {
    std::optional<std::vector<int>> axes;
    for (size_t i = 0; i < rules_.size(); ++i) {
      if (!name_matches(rules_[i].pattern, name)) continue;
      matched[i] = true;
      if (!axes) axes = rules_[i].axes;
    }
    return axes;
  };
  for (PlannedTensor& planned : plan) {
    if (!planned.left_out.empty()) continue;
    LazyTensor& tensor = planned.result;
    const std::optional<std::vector<int>> axes = axes_for(tensor.name);
    for (const std::string& tied : planned.tied_names) {
      if (axes_for(tied) == axes) continue;
      return absl::InvalidArgumentError(
          internal::cat("--transpose: ", quote(tensor.name), " and ", quote(tied),
                        " are one tied weight; transpose both alike, or --exclude one"));
    }
    if (!axes) continue;
    TFCKPT_RETURN_IF_ERROR(
        annotate(transpose_lazily(tensor, *axes), "cannot transpose " + quote(tensor.name)));
  }
  for (size_t i = 0; i < rules_.size(); ++i) {
    if (matched[i]) continue;
    return absl::NotFoundError(internal::cat("--transpose: no tensor of ", source.path(),
                                             " that is written matches ",
                                             quote(rules_[i].pattern)));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::cli
