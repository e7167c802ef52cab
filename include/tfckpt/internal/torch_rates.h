// The learning rates of a libtorch optimizer's groups, for one save or restore. Not for direct use.
//
// Rates are stored by the number of their group, as "param_groups/1/lr". If there are several
// groups, each parameter that has a name also stores the number of its own, as
// "param_groups/by_name/head/weight". A group then takes the rate that its parameters had,
// wherever it stands. Without those numbers it takes the rate of its position.

#ifndef TFCKPT_INTERNAL_TORCH_RATES_H_
#define TFCKPT_INTERNAL_TORCH_RATES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "tfckpt/internal/torch_tensor.h"
#include "tfckpt/source.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

// Appends a staged view of a number that lives as long as `owner`.
template <typename T>
TensorView& append_staged_scalar(std::string name, T* value, std::shared_ptr<const void> owner,
                                 std::vector<TensorView>& views) {
  TensorView& view = views.emplace_back();
  view.name = std::move(name);
  view.dtype = kDTypeOf<T>;
  view.data = value;
  view.keep_alive = std::move(owner);
  view.staged = true;
  return view;
}

class TorchRates {
 public:
  explicit TorchRates(std::string scope) : scope_(std::move(scope)) {}

  void add_group(double rate) { present_.push_back(rate); }
  // To the group that was added last.
  void add_named_parameter(const std::string& name) {
    const size_t group = present_.size() - 1;
    members_.push_back({torch_name(scope_, kByName + name), group, static_cast<int64_t>(group)});
  }

  // In these two, `owner` keeps this object alive.
  void list(const std::shared_ptr<const void>& owner, std::vector<TensorView>& views) {
    stored_ = present_;
    append_rates(/*optional=*/false, owner, views);
    if (present_.size() > 1) append_members(/*optional=*/false, owner, views);
  }

  absl::Status list_for_restore(const Catalog& checkpoint, const std::shared_ptr<const void>& owner,
                                std::vector<TensorView>& views) {
    stored_ = present_;
    bool by_name = false;
    for (size_t i = 0; i < members_.size() && !by_name; ++i) {
      TFCKPT_ASSIGN_OR_RETURN(by_name, catalog_has(checkpoint, members_[i].view));
    }
    while (by_name) {
      TFCKPT_ASSIGN_OR_RETURN(const bool more, catalog_has(checkpoint, rate_name(stored_.size())));
      if (!more) break;
      stored_.push_back(0);
    }
    append_rates(/*optional=*/by_name, owner, views);
    // By the keys, since find() does not show what is excluded, and that too needs a view.
    const std::vector<std::string> keys = checkpoint.names();
    const auto is_member = [](const std::string& key) {
      return key.find(kByName) != std::string::npos;
    };
    if (by_name || std::any_of(keys.begin(), keys.end(), is_member)) {
      append_members(/*optional=*/true, owner, views);
    }
    return absl::OkStatus();
  }

  // Each group's rate once the views called `filled` have been restored.
  absl::StatusOr<std::vector<double>> restored(
      const std::unordered_set<std::string>& filled) const {
    std::vector<double> rates = present_;
    std::vector<const Member*> giver(present_.size());
    std::vector<bool> has_names(present_.size());
    bool by_name = false;
    for (const Member& member : members_) {
      has_names[member.group] = true;
      if (filled.count(member.view) == 0) continue;
      by_name = true;
      const auto was = static_cast<size_t>(member.stored_group);
      if (filled.count(rate_name(was)) == 0) continue;
      if (giver[member.group] != nullptr && stored_[was] != rates[member.group]) {
        return refuse_torch(
            rate_name(member.group),
            absl::StrCat("cannot be both ", rates[member.group], " and ", stored_[was],
                         ", which \"", giver[member.group]->view, "\" and \"", member.view,
                         "\" ask for: those parameters share a group here, but did not when saved. "
                         "Exclude \"",
                         torch_name(scope_, "param_groups"), "\" to keep the program's own rates"));
      }
      giver[member.group] = &member;
      rates[member.group] = stored_[was];
    }
    for (size_t group = 0; group < rates.size(); ++group) {
      if (!by_name || !has_names[group]) rates[group] = stored_[group];
    }
    // A group with no names goes by its position, which says nothing once the others have moved.
    const auto nameless = std::find(has_names.begin(), has_names.end(), false);
    const auto has_moved = [&](const Member* member) {
      return member != nullptr && static_cast<size_t>(member->stored_group) != member->group;
    };
    if (nameless != has_names.end() && std::any_of(giver.begin(), giver.end(), has_moved)) {
      return refuse_torch(rate_name(static_cast<size_t>(nameless - has_names.begin())),
                          "cannot be found: the groups are in another order than when saved, and "
                          "this one has no parameter that with_names() knows");
    }
    return rates;
  }

 private:
  static constexpr const char* kByName = "param_groups/by_name/";

  struct Member {
    std::string view;
    size_t group;
    int64_t stored_group;
  };

  std::string rate_name(size_t group) const {
    return torch_name(scope_, absl::StrCat("param_groups/", group, "/lr"));
  }

  // By name, the checkpoint may have fewer groups than the optimizer, though never none.
  void append_rates(bool optional, const std::shared_ptr<const void>& owner,
                    std::vector<TensorView>& views) {
    for (size_t group = 0; group < stored_.size(); ++group) {
      append_staged_scalar(rate_name(group), &stored_[group], owner, views).optional =
          optional && group > 0;
    }
  }

  void append_members(bool optional, const std::shared_ptr<const void>& owner,
                      std::vector<TensorView>& views) {
    for (Member& member : members_) {
      append_staged_scalar(member.view, &member.stored_group, owner, views).optional = optional;
    }
  }

  std::string scope_;
  // By the optimizer's groups, and by the checkpoint's.
  std::vector<double> present_;
  std::vector<double> stored_;
  std::vector<Member> members_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_TORCH_RATES_H_
