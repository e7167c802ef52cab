// The source of a libtorch module's parameters and buffers. Not for direct use.

#ifndef TFCKPT_INTERNAL_TORCH_MODULE_H_
#define TFCKPT_INTERNAL_TORCH_MODULE_H_

#include <torch/nn/module.h>

#include <cstddef>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "tfckpt/internal/torch_tensor.h"
#include "tfckpt/source.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

class TorchModuleSource final : public Source {
 public:
  TorchModuleSource(std::string scope, std::shared_ptr<const torch::nn::Module> module)
      : scope_(std::move(scope)), module_(std::move(module)) {}

  absl::Status list(std::vector<TensorView>& views) override {
    std::vector<Weight> weights;
    TFCKPT_RETURN_IF_ERROR(collect(weights));
    for (const Weight& weight : weights) {
      TFCKPT_RETURN_IF_ERROR(append_torch_view(weight.names.front(), weight.tensor, false, views));
      views.back().capture_at_once = weight.is_buffer;  // A forward pass may change it.
    }
    return absl::OkStatus();
  }

  absl::Status list_for_restore(const Catalog& checkpoint,
                                std::vector<TensorView>& views) override {
    rivals_.clear();
    std::vector<Weight> weights;
    TFCKPT_RETURN_IF_ERROR(collect(weights));
    for (const Weight& weight : weights) {
      std::vector<std::string> stored;
      for (const std::string& name : weight.names) {
        TFCKPT_ASSIGN_OR_RETURN(const bool found, catalog_has(checkpoint, name));
        if (found) stored.push_back(name);
      }
      if (stored.size() > 1) {
        TFCKPT_RETURN_IF_ERROR(stage_rivals(weight.tensor, stored, views));
      } else {
        const std::string& name = stored.empty() ? weight.names.front() : stored.front();
        TFCKPT_RETURN_IF_ERROR(append_torch_view(name, weight.tensor, false, views));
      }
    }
    return absl::OkStatus();
  }

  absl::Status check_restore(absl::Span<const TensorView> filled) override {
    std::map<const void*, const TensorView*> first_for;
    for (const TensorView& view : filled) {
      const auto rival = rivals_.find(view.name);
      if (rival == rivals_.end()) continue;
      const auto& [target, staged] = rival->second;
      const TensorView& first =
          *first_for.emplace(target.unsafeGetTensorImpl(), &view).first->second;
      if (std::memcmp(rivals_.at(first.name).staged.data_ptr(), staged.data_ptr(),
                      staged.nbytes()) != 0) {
        return refuse_torch(view.name, "is tied to \"" + first.name +
                                           "\", but the checkpoint holds other values for each; "
                                           "exclude one of them");
      }
    }
    return absl::OkStatus();
  }

  absl::Status finish_restore(absl::Span<const TensorView> filled) override {
    const std::map<std::string, Rival> rivals = std::exchange(rivals_, {});
    return catch_torch(scope_, [&] {
      const c10::InferenceMode no_autograd;
      for (const TensorView& view : filled) {
        const auto rival = rivals.find(view.name);
        if (rival != rivals.end()) copy_torch(rival->second.target, rival->second.staged);
      }
      return absl::OkStatus();
    });
  }

  void abandon_restore() override { rivals_.clear(); }

  absl::Status list_ties(std::vector<std::vector<std::string>>& ties) override {
    std::vector<Weight> weights;
    TFCKPT_RETURN_IF_ERROR(collect(weights));
    for (Weight& weight : weights) {
      if (weight.names.size() > 1) ties.push_back(std::move(weight.names));
    }
    return absl::OkStatus();
  }

 private:
  // A tensor under all its names, of which tied weights have several.
  struct Weight {
    at::Tensor tensor;
    std::vector<std::string> names;
    bool is_buffer = false;
  };

  // One of several stored values for a tied weight, which have to agree.
  struct Rival {
    at::Tensor target;
    at::Tensor staged;
  };

  static bool same_elements(const at::Tensor& a, const at::Tensor& b) {
    return a.numel() > 0 && a.device() == b.device() && a.dtype() == b.dtype() &&
           a.sizes() == b.sizes() && a.strides() == b.strides() && a.is_conj() == b.is_conj() &&
           a.is_neg() == b.is_neg();
  }

  absl::Status collect(std::vector<Weight>& weights) const {
    if (module_ == nullptr) return refuse_torch(scope_, "is an empty module");
    std::unordered_map<const void*, std::vector<size_t>> by_address;
    const auto add = [&](const auto& named, bool is_buffer) {
      for (const auto& item : named) {
        const std::string name = torch_name(scope_, item.key());
        const at::Tensor& tensor = item.value();
        TFCKPT_RETURN_IF_ERROR(check_torch_tensor(name, tensor));
        std::vector<size_t>& neighbours = by_address[tensor.data_ptr()];
        size_t index = weights.size();
        for (const size_t other : neighbours) {
          if (same_elements(weights[other].tensor, tensor)) index = other;
        }
        if (index == weights.size()) {
          neighbours.push_back(index);
          weights.push_back({tensor, {}, false});
        }
        weights[index].names.push_back(name);
        weights[index].is_buffer = is_buffer;
      }
      return absl::OkStatus();
    };
    return catch_torch(scope_, [&] {
      TFCKPT_RETURN_IF_ERROR(add(module_->named_parameters(), false));
      return add(module_->named_buffers(), true);
    });
  }

  absl::Status stage_rivals(const at::Tensor& target, const std::vector<std::string>& names,
                            std::vector<TensorView>& views) {
    return catch_torch(names.front(), [&] {
      for (const std::string& name : names) {
        // A transform may read the present value from here.
        const at::Tensor staged = at::empty(target.sizes(), target.dtype());
        copy_torch(staged, target.detach());
        rivals_.emplace(name, Rival{target, staged});
        TFCKPT_RETURN_IF_ERROR(append_torch_view(name, staged, true, views));
      }
      return absl::OkStatus();
    });
  }

  std::string scope_;
  std::shared_ptr<const torch::nn::Module> module_;
  std::map<std::string, Rival> rivals_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_TORCH_MODULE_H_
