// The source of a libtorch optimizer's state. Not for direct use.
//
// Most optimizers make a parameter's state at its first gradient. A parameter that has none
// yet is saved as the one flag "stateless", so that a restore can tell that from state that
// is missing because the checkpoint is another optimizer's.

#ifndef TFCKPT_INTERNAL_TORCH_OPTIMIZER_H_
#define TFCKPT_INTERNAL_TORCH_OPTIMIZER_H_

#include <c10/util/Type.h>
#include <torch/nn/module.h>
#include <torch/optim/optimizer.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <typeinfo>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "tfckpt/internal/torch_rates.h"
#include "tfckpt/internal/torch_slots.h"
#include "tfckpt/internal/torch_tensor.h"
#include "tfckpt/source.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

struct NamedTorchOptimizer {
  torch::optim::Optimizer* optimizer;
  // Gives the parameters their names; null to number them.
  const torch::nn::Module* module;
};

class TorchOptimizerSource final : public Source {
 public:
  TorchOptimizerSource(std::string scope, NamedTorchOptimizer bound)
      : scope_(std::move(scope)), optimizer_(*bound.optimizer), module_(bound.module) {}

  absl::Status list(std::vector<TensorView>& views) override {
    const auto copy = std::make_shared<Copy>(Copy{TorchRates(scope_), {}});
    TFCKPT_RETURN_IF_ERROR(catch_torch(scope_, [&] { return fill(*copy); }));
    copy->rates.list(copy, views);
    for (Parameter& parameter : copy->parameters) {
      if (!parameter.has_state) {
        if (parameter.needs_state()) append_flag(parameter, views);
        continue;
      }
      for (const TorchSlots::Slot& slot : parameter.fields.slots) {
        if (!slot.tensor->defined()) continue;
        TFCKPT_RETURN_IF_ERROR(
            append_torch_view(parameter.scope + slot.name, *slot.tensor, false, views));
      }
      append_step(copy, parameter, views);
    }
    return absl::OkStatus();
  }

  absl::Status list_for_restore(const Catalog& checkpoint,
                                std::vector<TensorView>& views) override {
    staged_ = std::make_shared<Copy>(Copy{TorchRates(scope_), {}});
    return catch_torch(scope_, [&] {
      TFCKPT_RETURN_IF_ERROR(fill(*staged_));
      TFCKPT_RETURN_IF_ERROR(staged_->rates.list_for_restore(checkpoint, staged_, views));
      for (Parameter& parameter : staged_->parameters) {
        TFCKPT_RETURN_IF_ERROR(stage(checkpoint, parameter, views));
      }
      return absl::OkStatus();
    });
  }

  // Half a state would make the next step wrong, so new state comes whole or not at all.
  absl::Status check_restore(absl::Span<const TensorView> filled) override {
    const Names names = names_of(filled);
    for (const Parameter& parameter : staged_->parameters) {
      const std::string* gap = parameter.first_gap(names);
      const std::string* tensor = parameter.first_filled_slot(names);
      if (gap != nullptr && tensor != nullptr) {
        return refuse_torch(*gap, "would not be restored, but the optimizer cannot use \"" +
                                      *tensor + "\" without it");
      }
    }
    return staged_->rates.restored(names).status();
  }

  absl::Status finish_restore(absl::Span<const TensorView> filled) override {
    const std::shared_ptr<Copy> copy = std::move(staged_);
    const Names names = names_of(filled);
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<double> rates, copy->rates.restored(names));
    return catch_torch(scope_, [&] {
      for (size_t group = 0; group < rates.size(); ++group) {
        optimizer_.param_groups()[group].options().set_lr(rates[group]);
      }
      auto& states = optimizer_.state();
      for (Parameter& parameter : copy->parameters) {
        const auto key = torch_state_key(states, parameter.tensor);
        if (parameter.first_gap(names) != nullptr) continue;
        if (names.count(parameter.scope + "stateless") != 0) {
          states.erase(key);
        } else if (parameter.first_filled_slot(names) != nullptr ||
                   names.count(parameter.scope + "step") != 0) {
          states[key] = std::move(parameter.fields.state);
        }
      }
      return absl::OkStatus();
    });
  }

  void abandon_restore() override { staged_.reset(); }

 private:
  using Names = std::unordered_set<std::string>;

  struct Parameter {
    // Ends in a slash.
    std::string scope;
    at::Tensor tensor;
    TorchSlots fields;
    bool has_state = false;
    // At a restore: the views of its tensors, and those for what it does not have yet.
    std::vector<std::string> slot_views;
    std::vector<std::string> new_views;

    bool needs_state() const {
      return std::any_of(fields.slots.begin(), fields.slots.end(),
                         [](const TorchSlots::Slot& slot) { return slot.needed; });
    }
    const std::string* first_gap(const Names& filled) const {
      for (const std::string& name : new_views) {
        if (filled.count(name) == 0) return &name;
      }
      return nullptr;
    }
    const std::string* first_filled_slot(const Names& filled) const {
      for (const std::string& name : slot_views) {
        if (filled.count(name) != 0) return &name;
      }
      return nullptr;
    }
  };

  // The numbers are copies, which views may point to. The tensors are the optimizer's own.
  struct Copy {
    TorchRates rates;
    std::vector<Parameter> parameters;
  };

  static Names names_of(absl::Span<const TensorView> views) {
    Names names;
    for (const TensorView& view : views) names.insert(view.name);
    return names;
  }

  static void append_flag(const Parameter& parameter, std::vector<TensorView>& views) {
    const auto flag = std::make_shared<bool>(true);
    append_staged_scalar(parameter.scope + "stateless", flag.get(), flag, views);
  }

  static void append_step(const std::shared_ptr<Copy>& copy, const Parameter& parameter,
                          std::vector<TensorView>& views) {
    if (parameter.fields.step == nullptr) return;
    append_staged_scalar(parameter.scope + "step", parameter.fields.step, copy, views);
  }

  absl::Status fill(Copy& copy) const {
    std::unordered_map<const void*, std::string> names;
    if (module_ != nullptr) {
      for (const auto& item : module_->named_parameters()) {
        names.emplace(item.value().unsafeGetTensorImpl(), item.key());
      }
    }
    const auto& states = optimizer_.state();
    std::unordered_set<const void*> seen;  // Tied weights come up more than once.
    for (const torch::optim::OptimizerParamGroup& group : optimizer_.param_groups()) {
      if (!torch_slots(group.options(), nullptr)) return unsupported();
      copy.rates.add_group(group.options().get_lr());
      for (const at::Tensor& tensor : group.params()) {
        if (!seen.insert(tensor.unsafeGetTensorImpl()).second) continue;
        const auto state = states.find(torch_state_key(states, tensor));
        const TorchParamState* present = state == states.end() ? nullptr : state->second.get();
        std::optional<TorchSlots> fields = torch_slots(group.options(), present);
        if (!fields) return unsupported();

        const auto named = names.find(tensor.unsafeGetTensorImpl());
        const std::string name =
            named != names.end() ? named->second : std::to_string(copy.parameters.size());
        if (named != names.end()) copy.rates.add_named_parameter(name);
        copy.parameters.push_back({torch_name(scope_, "state/" + name + "/"),
                                   tensor,
                                   *std::move(fields),
                                   present != nullptr,
                                   {},
                                   {}});
      }
    }
    return absl::OkStatus();
  }

  absl::Status unsupported() const {
    return refuse_torch(scope_, "is a " + c10::demangle(typeid(optimizer_).name()) +
                                    "; only SGD, Adam, AdamW, RMSprop and Adagrad are supported");
  }

  // Tensors that the optimizer has are filled in place, and the others made as it would.
  absl::Status stage(const Catalog& checkpoint, Parameter& parameter,
                     std::vector<TensorView>& views) {
    TFCKPT_ASSIGN_OR_RETURN(const bool stateless,
                            catalog_has(checkpoint, parameter.scope + "stateless"));
    if (stateless) {
      append_flag(parameter, views);
      return absl::OkStatus();
    }

    const at::Tensor like = parameter.tensor.detach();
    for (const TorchSlots::Slot& slot : parameter.fields.slots) {
      const std::string name = parameter.scope + slot.name;
      TFCKPT_ASSIGN_OR_RETURN(const bool stored, catalog_has(checkpoint, name));
      at::Tensor& tensor = *slot.tensor;
      if (!stored && !slot.needed) {
        tensor = at::Tensor();
        continue;
      }
      const bool is_new = !tensor.defined() || tensor.sizes() != like.sizes() ||
                          tensor.dtype() != like.dtype() || tensor.device() != like.device();
      if (is_new) {
        tensor = stored ? torch_zeros_like(like) : at::empty_like(like);
        parameter.new_views.push_back(name);
      }
      TFCKPT_RETURN_IF_ERROR(append_torch_view(name, tensor, is_new, views));
      parameter.slot_views.push_back(name);
    }
    append_step(staged_, parameter, views);
    if (parameter.fields.step != nullptr && !parameter.has_state) {
      parameter.new_views.push_back(parameter.scope + "step");
    }
    return absl::OkStatus();
  }

  std::string scope_;
  torch::optim::Optimizer& optimizer_;
  const torch::nn::Module* module_;
  std::shared_ptr<Copy> staged_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_TORCH_OPTIMIZER_H_
