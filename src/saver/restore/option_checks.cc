#include "saver/restore/option_checks.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include "base/text.h"
#include "tensor/mapped_names.h"
#include "tfckpt/names.h"

namespace tfckpt::internal {
namespace {

void check_mapping_scope(const Mapping& mapping, absl::Span<const TensorView> views,
                         Mismatches& mismatches) {
  const auto in_scope = [&](const TensorView& view) {
    return name_in_scope(mapping, view.name).has_value();
  };
  if (views.empty() || std::any_of(views.begin(), views.end(), in_scope)) return;
  mismatches.add(absl::StatusCode::kInvalidArgument, [&] {
    return cat("no variable is in the mapping's scope, ", quote(mapping.scope), "; the first is ",
               quote(views[0].name));
  });
}

// After a slip in its pattern, a square matrix would arrive untransposed with no error.
void warn_of_idle_transforms(const RestoreRequest& request, absl::Span<const TensorView> views) {
  for (const auto& transform : request.options.transforms) {
    const auto matches = [&](const TensorView& view) {
      return name_matches(transform.first, view.name);
    };
    if (std::none_of(views.begin(), views.end(), matches)) {
      warn("the transform for ", quote(transform.first), " matches no variable, so ",
           request.checkpoint.prefix(), " is restored without it");
    }
  }
}

// One of several ranks may well lack what a pattern is for, so there it is only a warning.
void check_mapping_transposes(const RestoreRequest& request, absl::Span<const TensorView> views,
                              Mismatches& mismatches) {
  for (const Mapping::Transpose& rule : request.options.mapping.transposes) {
    const auto matches = [&](const TensorView& view) {
      return matches_variable(request.options.mapping, rule.pattern, view.name);
    };
    if (request.rank > 0 || std::any_of(views.begin(), views.end(), matches)) continue;
    std::string text = cat("the transpose for ", quote(rule.pattern), " matches no variable");
    if (request.rank_count > 1) warn(text, " of rank 0");
    if (request.rank_count == 1)
      mismatches.add(absl::StatusCode::kInvalidArgument, [&] { return text; });
  }
}

// That is more often a slip in a rename than a wish for two copies, and an export refuses it.
void warn_of_shared_names(const Mapping& mapping, absl::Span<const TensorView> views,
                          absl::Span<const Fill> fills) {
  std::map<std::string, std::string_view> owners;
  for (const Fill& fill : fills) {
    const std::string& name = views[fill.view].name;
    const auto owner = owners.emplace(published_name(mapping, name).value_or(""), name).first;
    if (owner->second == name) continue;
    return warn("the mapping calls both ", quote(owner->second), " and ", quote(name), " ",
                quote(owner->first), ", so they get the same values");
  }
}

}  // namespace

void check_mapping_applies(const RestoreRequest& request, absl::Span<const TensorView> views,
                           Mismatches& mismatches) {
  check_mapping_scope(request.options.mapping, views, mismatches);
  check_mapping_transposes(request, views, mismatches);
}

void warn_of_likely_slips(const RestoreRequest& request, absl::Span<const TensorView> views,
                          absl::Span<const Fill> fills) {
  const Mapping& mapping = request.options.mapping;
  if (!mapping.rename.empty() && request.rank == 0) warn_of_shared_names(mapping, views, fills);
  if (request.rank_count == 1) warn_of_idle_transforms(request, views);
}

}  // namespace tfckpt::internal
