#include "cli/rewrite/casts.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "checkpoint/lazy_cast.h"
#include "cli/rewrite/other_names.h"
#include "cli/text.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {

void Casts::add_options(Usage& usage) {
  usage.add({"--cast", "[PATTERN=]DTYPE",
             "Convert the matching tensors to DTYPE, such as bfloat16; with no pattern, all that "
             "are floating-point.",
             Arity::kRepeated, [this](const std::string& word) { return add_rule(word); }});
  usage.note(
      "A cast rounds to nearest even. With a pattern it also converts between integer types, where "
      "a value that does not fit is an error. It warns if a value overflows, an integer changes, "
      "or 1% or more of the nonzero values become zero.");
}

absl::Status Casts::add_rule(const std::string& word) {
  const size_t equals = word.rfind('=');
  const std::string name = word.substr(equals + 1);
  const std::optional<DType> dtype = dtype_from_name(name);
  if (!dtype) {
    return absl::InvalidArgumentError(
        quote(name) + " is not a dtype; the usual ones are float16, bfloat16, float32 and float64");
  }
  if (equals != std::string::npos) {
    rules_.push_back({word.substr(0, equals), *dtype});
  } else if (floats_) {
    return absl::InvalidArgumentError("only one can be without a pattern");
  } else if (!is_floating(*dtype)) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " is not floating-point; choose the tensors with PATTERN=", name));
  } else {
    floats_ = dtype;
  }
  return absl::OkStatus();
}

absl::Status Casts::apply(const TensorList& source, std::vector<PlannedTensor>& plan) const {
  std::vector<bool> done(plan.size());
  // Casts the tensors that no earlier rule took.
  const auto apply_rule = [&](const std::string& rule, DType to, const auto& takes) {
    bool used = false;
    for (size_t i = 0; i < plan.size(); ++i) {
      if (done[i] || !plan[i].left_out.empty() || !takes(plan[i])) continue;
      done[i] = used = true;
      TFCKPT_RETURN_IF_ERROR(internal::cast_lazily(plan[i].result, to));
    }
    if (!used) {
      internal::warn("--cast ", quote(rule + dtype_name(to)),
                     " applies to no tensor that is written, or only where an earlier one does");
    }
    return absl::OkStatus();
  };
  for (const Rule& rule : rules_) {
    const OtherNames others = find_other_names(source, {rule.pattern});
    const auto matches = [&](const std::string& name) { return name_matches(rule.pattern, name); };
    const auto takes = [&](const PlannedTensor& planned) {
      return matches(planned.result.name) || others.matching.count(planned.result.name) > 0 ||
             std::any_of(planned.tied_names.begin(), planned.tied_names.end(), matches);
    };
    if (others.matching.empty() && std::none_of(plan.begin(), plan.end(), takes)) {
      return absl::NotFoundError(
          absl::StrCat("--cast: no tensor in ", source.path(), " matches ", quote(rule.pattern)));
    }
    TFCKPT_RETURN_IF_ERROR(apply_rule(rule.pattern + "=", rule.dtype, takes));
  }
  if (!floats_) return absl::OkStatus();
  return apply_rule("", *floats_,
                    [](const PlannedTensor& planned) { return is_floating(planned.result.dtype); });
}

}  // namespace tfckpt::cli
