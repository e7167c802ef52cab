#include "saver/restore/mismatches.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/text.h"
#include "tensor/mapped_names.h"
#include "tensor/views.h"

namespace tfckpt::internal {
namespace {

// More than these are only counted, and only the first few get near matches, which cost a pass over
// the checkpoint's names.
constexpr size_t kMostMismatches = 200;
constexpr size_t kMostSuggestions = 20;

}  // namespace

void Mismatches::add(absl::StatusCode code, absl::FunctionRef<std::string()> describe) {
  if (count_ == 0 || code == absl::StatusCode::kInvalidArgument) code_ = code;
  if (++count_ <= kMostMismatches) lines_ += cat("\n  ", describe());
}

std::string Mismatches::describe_left_out(const TensorView& view) const {
  const std::string wanted = stored_name(request_.options, view.name).value_or(view.name);
  std::string text = quote(view.name);
  if (wanted != view.name) text += cat(" (as ", quote(wanted), ")");
  if (const std::optional<size_t> tensor = find_tensor(request_, view, wanted)) {
    return cat(
        text, " is ", describe_type(view.dtype, view.shape), " here but ",
        describe_type(request_.checkpoint.dtype(*tensor), request_.checkpoint.shape(*tensor)),
        " in the checkpoint", remedy_for(view, *tensor));
  }
  text += " is not in the checkpoint";
  if (count_ > kMostSuggestions) return text;
  const std::vector<std::string> near = request_.checkpoint.near_matches(wanted);
  return near.empty() ? text : cat(text, "; near matches: ", quote_list(near));
}

std::string Mismatches::remedy_for(const TensorView& view, size_t tensor) const {
  if (request_.purpose == RestorePurpose::kResume) return "";
  const Shape shape = request_.checkpoint.shape(tensor);
  if (shape_fits(request_, view, tensor)) {
    const bool floats = is_floating(view.dtype) && is_floating(request_.checkpoint.dtype(tensor));
    return floats ? "; set cast_floats to convert it" : "";
  }
  if (const Mapping::Transpose* rule = transpose_for(request_.options.mapping, view.name)) {
    return cat(", which the transpose for ", quote(rule->pattern), " does not make it");
  }
  const bool swapped = shape.rank() == 2 && Shape{shape[1], shape[0]} == view.shape;
  return swapped ? "; if it is transposed there, add it to mapping.transposes" : "";
}

absl::Status Mismatches::error(std::string_view advice) const {
  const std::string head = cat("cannot restore from ", request_.checkpoint.prefix(), ":");
  if (count_ == 1) return {code_, cat(head, lines_.substr(2), advice)};
  const size_t untold = count_ - std::min(count_, kMostMismatches);
  return {code_, cat(head, lines_, untold > 0 ? cat("\n  and ", untold, " more") : "", advice)};
}

}  // namespace tfckpt::internal
