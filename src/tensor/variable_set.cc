#include "tensor/variable_set.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "base/buffer.h"
#include "base/hash_table.h"
#include "base/text.h"
#include "tensor/host_sources.h"
#include "tensor/views.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Only the slices of one tensor may share a name.
absl::Status check_names(const std::vector<TensorView>& views) {
  HashMap<absl::string_view, bool> is_sliced;
  is_sliced.reserve(views.size());
  for (const TensorView& view : views) {
    const auto [seen, is_new] = is_sliced.emplace(view.name, view.box.has_value());
    if (!is_new && !(seen->second && view.box)) return added_twice_error(view.name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status added_twice_error(std::string_view name) {
  return absl::InvalidArgumentError(cat("variable ", quote(name), " was added twice"));
}

std::shared_ptr<VariableSet> VariableSet::of(const Variables& variables) {
  return variables.set_ ? variables.set_ : std::make_shared<VariableSet>();
}

void VariableSet::add(std::shared_ptr<Source> source) {
  if (source == nullptr) return fail(absl::InvalidArgumentError("a null Source was added"));
  is_memory_source_.push_back(false);
  sources_.push_back(std::move(source));
}

void VariableSet::add_named(std::string_view name, std::shared_ptr<Source> source) {
  if (!names_.emplace(name).second) return fail(added_twice_error(name));
  add(std::move(source));
}

void VariableSet::add_memory(std::string_view name, bool sliced,
                             std::shared_ptr<MemorySource> source) {
  const size_t index = sources_.size();
  sliced ? add(std::move(source)) : add_named(name, std::move(source));
  if (index < sources_.size()) is_memory_source_[index] = true;
}

void VariableSet::mark(std::string_view pattern, bool TensorView::*flag, bool value) {
  marks_.push_back({std::string(pattern), flag, value});
}

void VariableSet::include(std::shared_ptr<const VariableSet> other) {
  if (other->is_or_includes(this)) {
    return fail(absl::InvalidArgumentError("a set of variables cannot include itself"));
  }
  included_.push_back(std::move(other));
}

bool VariableSet::is_or_includes(const VariableSet* other) const {
  return other == this || std::any_of(included_.begin(), included_.end(),
                                      [&](const auto& set) { return set->is_or_includes(other); });
}

absl::Status VariableSet::status() const {
  absl::Status first = status_;
  for (const auto& set : included_) first.Update(set->status());
  return first;
}

size_t VariableSet::size() const {
  size_t count = sources_.size();
  for (const auto& set : included_) count += set->size();
  return count;
}

uint64_t VariableSet::next_moment() {
  static std::atomic<uint64_t> moments{0};
  return ++moments;
}

void VariableSet::note_failed_restore(const absl::Status& failure,
                                      const std::vector<std::string>& spoiled) const {
  last_restore_ = failure;
  last_restore_moment_ = next_moment();
  spoiled_.insert(spoiled.begin(), spoiled.end());
  for (const auto& set : included_) set->note_failed_restore(failure, spoiled);
}

void VariableSet::note_all_spoiled(const absl::Status& failure) const {
  last_restore_ = failure;
  last_restore_moment_ = next_moment();
  all_spoiled_ = true;
  for (const auto& set : included_) set->note_all_spoiled(failure);
}

void VariableSet::note_restore(const std::vector<std::string>& left) const {
  std::vector<std::string> still_spoiled;
  std::copy_if(left.begin(), left.end(), std::back_inserter(still_spoiled),
               [&](const std::string& name) { return all_spoiled_ || spoiled_.contains(name); });
  if (still_spoiled.empty()) {
    last_restore_ = absl::OkStatus();
  } else if (still_spoiled.size() < spoiled_.size()) {
    last_restore_ =
        annotate(last_restore_, cat(quote_list(still_spoiled), " has not been restored since"));
  }
  spoiled_ = HashSet<std::string>(still_spoiled.begin(), still_spoiled.end());
  all_spoiled_ = false;
  for (const auto& set : included_) set->note_restore(left);
}

absl::Status VariableSet::spoiled_since(uint64_t moment) const {
  absl::Status failure = last_restore_moment_ > moment ? last_restore_ : absl::OkStatus();
  for (const auto& set : included_) failure.Update(set->spoiled_since(moment));
  return failure;
}

std::vector<Source*> VariableSet::sources() const {
  std::vector<Source*> all;
  for (const auto& set : included_) {
    const std::vector<Source*> theirs = set->sources();
    all.insert(all.end(), theirs.begin(), theirs.end());
  }
  for (size_t i = 0; i < sources_.size(); ++i) {
    if (!is_memory_source_[i]) all.push_back(sources_[i].get());
  }
  return all;
}

absl::StatusOr<VariableSet::Listing> VariableSet::list() const {
  return list(nullptr, [](const MemorySource&, const TensorView&) { return false; });
}

absl::StatusOr<VariableSet::Listing> VariableSet::list(const Catalog* checkpoint,
                                                       PlainTaker take) const {
  TFCKPT_RETURN_IF_ERROR(status());
  Listing listing;
  // One more for the global step. What is reserved and not used is never touched.
  reserve_on_huge_pages(listing.views, size() + 1);
  TFCKPT_RETURN_IF_ERROR(append(checkpoint, take, listing));
  if (!included_.empty() || names_.size() != sources_.size()) {
    TFCKPT_RETURN_IF_ERROR(check_names(listing.views));
  }
  return listing;
}

absl::Status VariableSet::append_own(const Catalog* checkpoint, PlainTaker take,
                                     Listing& listing) const {
  constexpr size_t kAhead = 8;
  std::vector<TensorView>& views = listing.views;
  TensorView offered;
  for (size_t index = 0; index < sources_.size(); ++index) {
    if (index + kAhead < sources_.size() && is_memory_source_[index + kAhead]) {
      static_cast<const MemorySource&>(*sources_[index + kAhead]).prefetch();
    }
    Source& source = *sources_[index];
    if (is_memory_source_[index]) {
      const auto& memory = static_cast<const MemorySource&>(source);
      TFCKPT_RETURN_IF_ERROR(memory.locate(offered));
      if (offered.box || !take(memory, offered)) views.push_back(offered);
      continue;
    }
    const size_t first = views.size();
    TFCKPT_RETURN_IF_ERROR(checkpoint ? source.list_for_restore(*checkpoint, views)
                                      : source.list(views));
    for (size_t i = first; i < views.size(); ++i) TFCKPT_RETURN_IF_ERROR(check_view(views[i]));
    listing.ranges.push_back({first, views.size()});
  }
  return absl::OkStatus();
}

absl::Status VariableSet::append(const Catalog* checkpoint, PlainTaker take,
                                 Listing& listing) const {
  const auto take_unmarked = [&](const MemorySource& source, const TensorView& view) {
    const auto applies = [&](const Mark& mark) { return name_matches(mark.pattern, view.name); };
    return std::none_of(marks_.begin(), marks_.end(), applies) && take(source, view);
  };
  std::vector<TensorView>& views = listing.views;
  const size_t begin = views.size();
  for (const auto& set : included_) {
    TFCKPT_RETURN_IF_ERROR(set->append(checkpoint, take_unmarked, listing));
  }
  TFCKPT_RETURN_IF_ERROR(append_own(checkpoint, take_unmarked, listing));

  for (const Mark& mark : marks_) {
    bool matched = false;
    for (size_t i = begin; i < views.size(); ++i) {
      if (!name_matches(mark.pattern, views[i].name)) continue;
      views[i].*mark.flag = mark.value;
      matched = true;
    }
    if (!matched && checkpoint == nullptr) {
      return absl::InvalidArgumentError(
          cat("the pattern ", quote(mark.pattern), " was marked, but matches no variable"));
    }
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
