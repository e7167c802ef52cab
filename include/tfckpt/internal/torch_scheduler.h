// The source of a libtorch scheduler's progress. Not for direct use.
//
// libtorch offers no way to read or set it, so the members are reached by pointer.

#ifndef TFCKPT_INTERNAL_TORCH_SCHEDULER_H_
#define TFCKPT_INTERNAL_TORCH_SCHEDULER_H_

#include <torch/optim/schedulers/lr_scheduler.h>
#if __has_include(<torch/optim/schedulers/reduce_on_plateau_scheduler.h>)
#include <torch/optim/schedulers/reduce_on_plateau_scheduler.h>
#define TFCKPT_INTERNAL_TORCH_HAS_PLATEAU
#endif

#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/internal/torch_tensor.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

class TorchSchedulerSource final : public Source {
 public:
  TorchSchedulerSource(std::string scope, torch::optim::LRScheduler& scheduler)
      : scope_(std::move(scope)) {
    // A derived class may name a protected member.
    struct Derived : torch::optim::LRScheduler {
      static auto step_count() { return &Derived::step_count_; }
    };
    add("step_count", scheduler.*Derived::step_count());
  }

#ifdef TFCKPT_INTERNAL_TORCH_HAS_PLATEAU
  TorchSchedulerSource(std::string scope, torch::optim::ReduceLROnPlateauScheduler& scheduler);
#endif

  absl::Status list(std::vector<TensorView>& views) override {
    views.insert(views.end(), fields_.begin(), fields_.end());
    return absl::OkStatus();
  }

 private:
  template <typename T>
  void add(const char* name, T& field) {
    TensorView& view = fields_.emplace_back();
    view.name = torch_name(scope_, name);
    view.dtype = kDTypeOf<T>;
    view.data = &field;
  }

  std::string scope_;
  std::vector<TensorView> fields_;
};

#ifdef TFCKPT_INTERNAL_TORCH_HAS_PLATEAU
using TorchPlateau = torch::optim::ReduceLROnPlateauScheduler;

// These members are private. An explicit instantiation may name them all the same, and this one
// defines the function that hands them out.
inline auto torch_plateau_members(const TorchPlateau&);

template <auto... kMembers>
struct TorchPlateauAccess {
  friend auto torch_plateau_members(const TorchPlateau&) { return std::tuple(kMembers...); }
};
template struct TorchPlateauAccess<&TorchPlateau::best, &TorchPlateau::num_bad_epochs,
                                   &TorchPlateau::cooldown_counter, &TorchPlateau::last_epoch>;

inline TorchSchedulerSource::TorchSchedulerSource(std::string scope, TorchPlateau& scheduler)
    : scope_(std::move(scope)) {
  const auto [best, num_bad_epochs, cooldown_counter, last_epoch] =
      torch_plateau_members(scheduler);
  add("best", scheduler.*best);
  add("num_bad_epochs", scheduler.*num_bad_epochs);
  add("cooldown_counter", scheduler.*cooldown_counter);
  add("last_epoch", scheduler.*last_epoch);
}
#endif

template <typename T>
struct FallbackAdapter<
    T, std::enable_if_t<std::is_constructible_v<TorchSchedulerSource, std::string, T&>>> {
  static std::shared_ptr<Source> bind(std::string name, T& scheduler) {
    return std::make_shared<TorchSchedulerSource>(std::move(name), scheduler);
  }
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_TORCH_SCHEDULER_H_
