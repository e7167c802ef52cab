#include "tensor/variable_set.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/text.h"
#include "tensor/views.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status bound_twice(std::string_view name) {
  return absl::InvalidArgumentError(cat("variable ", quote(name), " was added twice"));
}

}  // namespace

std::shared_ptr<VariableSet> VariableSet::of(const Variables& variables) {
  return variables.set_ ? variables.set_ : std::make_shared<VariableSet>();
}

void VariableSet::add(std::shared_ptr<Source> source) {
  if (source == nullptr) return fail(absl::InvalidArgumentError("a null Source was added"));
  sources_.push_back(std::move(source));
}

void VariableSet::add_named(std::string_view name, std::shared_ptr<Source> source) {
  if (!names_.emplace(name).second) return fail(bound_twice(name));
  add(std::move(source));
}

void VariableSet::mark(std::string_view pattern, bool TensorView::*flag) {
  marks_.push_back({std::string(pattern), flag});
}

absl::StatusOr<VariableSet::Listing> VariableSet::list(const Catalog* checkpoint) const {
  TFCKPT_RETURN_IF_ERROR(status_);
  Listing listing;
  listing.views.reserve(sources_.size() + 1);  // One more for the global step.
  listing.ends.reserve(sources_.size());
  for (const std::shared_ptr<Source>& source : sources_) {
    const size_t first = listing.views.size();
    TFCKPT_RETURN_IF_ERROR(checkpoint ? source->list_for_restore(*checkpoint, listing.views)
                                      : source->list(listing.views));
    for (size_t i = first; i < listing.views.size(); ++i) {
      TFCKPT_RETURN_IF_ERROR(check_view(listing.views[i]));
    }
    listing.ends.push_back(listing.views.size());
  }
  if (names_.size() != sources_.size()) TFCKPT_RETURN_IF_ERROR(check_names(listing.views));

  for (const Mark& mark : marks_) {
    bool matched = false;
    for (TensorView& view : listing.views) {
      if (name_matches(mark.pattern, view.name)) view.*mark.flag = matched = true;
    }
    if (!matched && checkpoint == nullptr) {
      return absl::InvalidArgumentError(
          cat("the pattern ", quote(mark.pattern), " was marked, but matches no variable"));
    }
  }
  return listing;
}

// Only the slices of one tensor may share a name.
absl::Status VariableSet::check_names(const std::vector<TensorView>& views) const {
  absl::flat_hash_map<absl::string_view, bool> is_sliced;
  is_sliced.reserve(views.size());
  for (const TensorView& view : views) {
    const auto [seen, is_new] = is_sliced.emplace(view.name, view.box.has_value());
    if (!is_new && !(seen->second && view.box)) return bound_twice(view.name);
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
