#include "tensor/variable_set.h"

#include <algorithm>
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

// Only the slices of one tensor may share a name.
absl::Status check_names(const std::vector<TensorView>& views) {
  absl::flat_hash_map<absl::string_view, bool> is_sliced;
  is_sliced.reserve(views.size());
  for (const TensorView& view : views) {
    const auto [seen, is_new] = is_sliced.emplace(view.name, view.box.has_value());
    if (!is_new && !(seen->second && view.box)) return bound_twice(view.name);
  }
  return absl::OkStatus();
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

void VariableSet::include(std::shared_ptr<const VariableSet> other) {
  if (other->reaches(this)) {
    return fail(absl::InvalidArgumentError("a set of variables cannot include itself"));
  }
  included_.push_back(std::move(other));
}

bool VariableSet::reaches(const VariableSet* other) const {
  return other == this || std::any_of(included_.begin(), included_.end(),
                                      [&](const auto& set) { return set->reaches(other); });
}

absl::Status VariableSet::status() const {
  absl::Status first = status_;
  for (const auto& set : included_) first.Update(set->status());
  return first;
}

std::vector<Source*> VariableSet::sources() const {
  std::vector<Source*> all;
  for (const auto& set : included_) {
    const std::vector<Source*> theirs = set->sources();
    all.insert(all.end(), theirs.begin(), theirs.end());
  }
  for (const std::shared_ptr<Source>& source : sources_) all.push_back(source.get());
  return all;
}

absl::StatusOr<VariableSet::Listing> VariableSet::list(const Catalog* checkpoint) const {
  TFCKPT_RETURN_IF_ERROR(status());
  Listing listing;
  listing.views.reserve(sources_.size() + 1);  // One more for the global step.
  listing.ends.reserve(sources_.size());
  TFCKPT_RETURN_IF_ERROR(append(checkpoint, listing));
  if (!included_.empty() || names_.size() != sources_.size()) {
    TFCKPT_RETURN_IF_ERROR(check_names(listing.views));
  }
  return listing;
}

absl::Status VariableSet::append(const Catalog* checkpoint, Listing& listing) const {
  std::vector<TensorView>& views = listing.views;
  const size_t begin = views.size();
  for (const auto& set : included_) TFCKPT_RETURN_IF_ERROR(set->append(checkpoint, listing));
  for (const std::shared_ptr<Source>& source : sources_) {
    const size_t first = views.size();
    TFCKPT_RETURN_IF_ERROR(checkpoint ? source->list_for_restore(*checkpoint, views)
                                      : source->list(views));
    for (size_t i = first; i < views.size(); ++i) TFCKPT_RETURN_IF_ERROR(check_view(views[i]));
    listing.ends.push_back(views.size());
  }

  for (const Mark& mark : marks_) {
    bool matched = false;
    for (size_t i = begin; i < views.size(); ++i) {
      if (name_matches(mark.pattern, views[i].name)) views[i].*mark.flag = matched = true;
    }
    if (!matched && checkpoint == nullptr) {
      return absl::InvalidArgumentError(
          cat("the pattern ", quote(mark.pattern), " was marked, but matches no variable"));
    }
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
