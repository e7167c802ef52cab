#include "saver/restore/matching.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "checkpoint/reserved_names.h"
#include "checkpoint/ties.h"
#include "saver/restore/mapping_advice.h"
#include "saver/restore/mismatches.h"
#include "saver/restore/option_checks.h"
#include "saver/restore/transforms.h"
#include "tensor/mapped_names.h"
#include "tensor/variable_set.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

void sort_names(std::vector<std::string>& names) {
  if (!std::is_sorted(names.begin(), names.end())) std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

class Matcher {
 public:
  Matcher(const RestoreRequest& request, absl::Span<const TensorView> views,
          const PlainFills& plain)
      : request_(request),
        checkpoint_(request.checkpoint),
        options_(request.options),
        views_(views),
        plain_(plain),
        taken_(checkpoint_.tensor_count()) {}

  absl::StatusOr<Matching> run() && {
    TFCKPT_RETURN_IF_ERROR(check_none_is_named_as_plain());
    result_.fills.reserve(views_.size());
    for (size_t view = 0; view < views_.size(); ++view) match_view(view);
    list_names();
    if (request_.purpose == RestorePurpose::kResume && mismatches_.are_missing_names()) {
      return mismatches_.error("\nTo add a variable to a run, mark it as optional");
    }
    if (mismatches_.empty() && !left_out_.empty() && !any_weight_matched()) {
      mismatches_.add(absl::StatusCode::kNotFound, [&] {
        return cat("no variable matches; for one, ",
                   mismatches_.describe_left_out(views_[left_out_[0]]));
      });
    }
    check_mapping_applies(request_, views_, mismatches_);
    if (!mismatches_.empty()) return mismatches_.error(mapping_advice());
    warn_of_likely_slips(request_, views_, result_.fills);
    return std::move(result_);
  }

 private:
  absl::Status check_none_is_named_as_plain() const {
    if (plain_.count() == 0) return absl::OkStatus();
    for (const TensorView& view : views_) {
      const std::optional<size_t> tensor = checkpoint_.find_exact(view.name);
      if (tensor && plain_.has(*tensor)) return added_twice_error(view.name);
    }
    return absl::OkStatus();
  }

  void match_view(size_t index) {
    const TensorView& view = views_[index];
    std::optional<std::string> renamed;
    if (renames_) renamed = stored_name(options_, view.name);
    if (renames_ && !renamed) return result_.report.excluded.push_back(view.name);
    const std::string& wanted = renamed ? *renamed : view.name;
    const size_t ranks_stored = view.per_rank ? take_all_ranks(view, wanted) : 0;
    std::optional<size_t> tensor;
    if (!view.per_rank && !renames_) tensor = checkpoint_.find_exact(wanted);
    const bool exact = tensor.has_value();
    if (!exact) tensor = find_tensor(request_, view, wanted);
    if (tensor) taken_[*tensor] = true;

    if (is_excluded(request_, view.name)) return result_.report.excluded.push_back(view.name);
    if (!tensor && !view.per_rank) {
      if (is_filled_through_its_memory(view)) return;
      tensor = find_tied(wanted);
      if (tensor) taken_[*tensor] = true;
      if (tensor) note(view, cat("tied to ", quote(checkpoint_.name(*tensor))));
    }
    const bool is_step = is_step_name(view.name) && is_step_type(view.dtype, view.shape);
    Fill fill{index, tensor.value_or(0)};
    if (!tensor && is_step && request_.purpose == RestorePurpose::kResume) {
      fill.kind = Fill::kStep;
    } else if (!tensor) {
      if (ranks_stored > 0) return result_.report.missing.push_back(view.name);  // A new rank.
      return leave_out(index, options_.allow_missing || view.optional, result_.report.missing,
                       absl::StatusCode::kNotFound);
    } else if (!choose_kind(fill, is_step)) {
      return;
    }
    if (view.read_only) {
      return mismatches_.add(absl::StatusCode::kInvalidArgument, [&] {
        return cat(quote(view.name), " is const, so it cannot be restored");
      });
    }
    if (!exact) {
      result_.names_are_exact = false;
      // A scope and dots apply to every variable, and are not worth a note for each.
      const bool by_rule = !options_.rename.empty() || !options_.mapping.rename.empty();
      if (by_rule && wanted != view.name) note(view, cat("from ", quote(wanted)));
    }
    result_.fills.push_back(fill);
  }

  std::optional<size_t> find_tied(const std::string& wanted) {
    if (!tied_names_) tied_names_ = tied_names(checkpoint_);
    const auto tie = tied_names_->find(wanted);
    return tie == tied_names_->end() ? std::nullopt : std::optional(tie->second);
  }

  // A safetensors file has a tied weight under only one of its names, and need not mention the
  // others. If the variable of that name is the same memory as `view`, this reports it as restored.
  bool is_filled_through_its_memory(const TensorView& view) {
    if (checkpoint_.format_name() != "safetensors" || view.data == nullptr) return false;
    if (by_address_.empty()) {
      for (const TensorView& any : views_) by_address_.emplace(any.data, &any);
    }
    for (auto [at, end] = by_address_.equal_range(view.data); at != end; ++at) {
      const TensorView& twin = *at->second;
      if (twin.dtype != view.dtype || twin.shape != view.shape || twin.box != view.box ||
          is_excluded(request_, twin.name)) {
        continue;
      }
      const std::optional<size_t> tensor =
          find_tensor(request_, twin, stored_name(options_, twin.name).value_or(""));
      if (!tensor || (options_.allow_shape_mismatch && !shape_fits(request_, twin, *tensor)))
        continue;
      result_.report.restored.push_back(view.name);
      result_.names_are_exact = false;
      note(view, cat("tied to ", quote(twin.name)));
      return true;
    }
    return false;
  }

  // Gives how many ranks stored the variable. None of their values counts as unused.
  size_t take_all_ranks(const TensorView& view, const std::string& wanted) {
    int count = 0;
    while (const auto tensor = checkpoint_.find_exact(rank_key(wanted, count))) {
      taken_[*tensor] = true;
      ++count;
    }
    if (count == 0 && checkpoint_.find(wanted)) count = 1;
    if (count > 0 && count != request_.rank_count) {
      note(view, cat("saved by ", count, " ranks, restored on ", request_.rank_count));
    }
    return static_cast<size_t>(count);
  }

  // False if the view cannot be filled from the tensor.
  bool choose_kind(Fill& fill, bool is_step) {
    const TensorView& view = views_[fill.view];
    const DType dtype = checkpoint_.dtype(fill.tensor);
    const Shape shape = checkpoint_.shape(fill.tensor);
    if (const auto* rule = transpose_for(options_.mapping, view.name)) fill.axes = &rule->axes;
    for (const auto& [pattern, transform] : options_.transforms) {
      if (!name_matches(pattern, view.name)) continue;
      if (!transform || (view.box && !can_stream(transform, view.dtype))) {
        const char* const fault = transform
                                      ? " is a slice, which a transform cannot fill unless it is "
                                        "transpose() or copy_overlap(), of numbers"
                                      : " was given an empty transform";
        mismatches_.add(absl::StatusCode::kInvalidArgument,
                        [&] { return cat(quote(view.name), fault); });
        return false;
      }
      fill.kind = Fill::kTransformed;
      fill.transform = &transform;
      note(view, cat("transformed from ", describe_type(dtype, shape)));
      return true;
    }

    if (fill.axes != nullptr ? !shape_fits(request_, view, fill.tensor) : shape != view.shape) {
      if (options_.allow_shape_mismatch) note(view, cat("stored as ", describe_type(dtype, shape)));
      leave_out(fill.view, options_.allow_shape_mismatch, result_.report.mismatched,
                absl::StatusCode::kInvalidArgument);
      return false;
    }
    if (fill.axes != nullptr) {
      fill.kind = Fill::kTransformed;
      note(view, "transposed");
    }
    if (dtype == view.dtype) return true;
    if (is_step && is_step_type(dtype, shape)) {
      fill.kind = Fill::kTransformed;  // With no transform, it is only converted.
      return true;
    }
    if (options_.cast_floats && is_floating(dtype) && is_floating(view.dtype)) {
      if (fill.axes == nullptr) fill.kind = Fill::kCast;
      note(view, cat("cast from ", dtype_name(dtype)));
      return true;
    }
    mismatches_.add(absl::StatusCode::kInvalidArgument,
                    [&] { return mismatches_.describe_left_out(view); });
    return false;
  }

  void leave_out(size_t index, bool allowed, std::vector<std::string>& list,
                 absl::StatusCode code) {
    const TensorView& view = views_[index];
    list.push_back(view.name);
    if (!view.optional) left_out_.push_back(index);
    if (!allowed) mismatches_.add(code, [&] { return mismatches_.describe_left_out(view); });
  }

  // A foreign checkpoint that shares only its step with the model is no match.
  bool any_weight_matched() const {
    return plain_.count() > 0 ||
           std::any_of(result_.fills.begin(), result_.fills.end(),
                       [&](const Fill& fill) { return !is_bookkeeping(views_[fill.view].name); });
  }

  void list_names() {
    RestoreReport& report = result_.report;
    const std::vector<Fill>& fills = result_.fills;
    std::vector<size_t>& order = result_.by_tensor;
    order.resize(fills.size());
    std::iota(order.begin(), order.end(), size_t{0});
    const auto earlier = [&](size_t a, size_t b) { return fills[a].tensor < fills[b].tensor; };
    if (!std::is_sorted(order.begin(), order.end(), earlier)) {
      std::sort(order.begin(), order.end(), earlier);
    }

    for (size_t tensor = 0; tensor < taken_.size(); ++tensor) {
      if (!taken_[tensor] && !plain_.has(tensor) && !is_bookkeeping(checkpoint_.name(tensor)) &&
          !ignores_published(options_.mapping, checkpoint_.name(tensor))) {
        report.unused.emplace_back(checkpoint_.name(tensor));
      }
    }
    for (auto* names : {&report.missing, &report.mismatched, &report.excluded}) {
      sort_names(*names);
    }
  }

  void note(const TensorView& view, const std::string& text) {
    std::string& notes = result_.report.notes[view.name];
    if (notes.find(text) == std::string::npos) notes += cat(notes.empty() ? "" : ", ", text);
  }

  std::string mapping_advice() const {
    if (request_.purpose == RestorePurpose::kResume || !options_.rename.empty()) return "";
    std::vector<std::string> names = plain_.names(views_.size());
    for (const TensorView& view : views_) names.push_back(view.name);
    return suggest_mapping(checkpoint_, options_.mapping, names, result_.report.missing);
  }

  const RestoreRequest& request_;
  const Checkpoint& checkpoint_;
  const RestoreOptions& options_;
  absl::Span<const TensorView> views_;
  const PlainFills& plain_;
  const bool renames_ = renames(options_);
  std::vector<bool> taken_;
  // These two are made when the first name is missing.
  std::optional<std::map<std::string, size_t>> tied_names_;
  std::multimap<const void*, const TensorView*> by_address_;
  std::vector<size_t> left_out_;
  Matching result_;
  Mismatches mismatches_{request_};
};

}  // namespace

absl::StatusOr<Matching> match(const RestoreRequest& request, absl::Span<const TensorView> views,
                               const PlainFills& plain) {
  return Matcher(request, views, plain).run();
}

RestoreReport finish_report(Matching matching, absl::Span<TensorView> filled,
                            std::vector<std::string> plain_names) {
  std::vector<std::string>& restored = matching.report.restored;
  restored.reserve(filled.size());
  std::optional<size_t> previous;
  for (const size_t i : matching.by_tensor) {
    const bool another_slice = matching.names_are_exact && previous == matching.fills[i].tensor;
    if (!another_slice) restored.push_back(std::move(filled[i].name));
    previous = matching.fills[i].tensor;
  }
  if (!matching.names_are_exact) sort_names(restored);
  const auto others =
      plain_names.insert(plain_names.end(), std::make_move_iterator(restored.begin()),
                         std::make_move_iterator(restored.end()));
  std::inplace_merge(plain_names.begin(), others, plain_names.end());
  restored = std::move(plain_names);
  return std::move(matching.report);
}

}  // namespace tfckpt::internal
