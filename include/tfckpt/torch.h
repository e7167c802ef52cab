// Binds libtorch's modules, optimizers, schedulers, generators and tensors, on the CPU or a GPU:
//
//   variables.add("model", model)
//       .add("optimizer", tfckpt::with_names(optimizer, *model))
//       .add("scheduler", scheduler)
//       .add("rng", at::globalContext().defaultGenerator(at::kCPU));
//
// A scheduler is StepLR or any other class derived from LRScheduler, stored as "<name>/step_count";
// or, where libtorch has it, ReduceLROnPlateauScheduler. The rates themselves are the optimizer's,
// so bind that too, and any member of your own class that changes as it runs. If you have an
// Adapter for your schedulers, that is used instead.
//
// Work on a GPU is ordered after the stream that is current when a save or restore is
// asked for. Other devices, sparse and quantized tensors, and dtypes that TensorFlow
// lacks are refused by name. Needs libtorch 1.13 or later.
//
// A background save of GPU tensors snapshots into libtorch's pinned memory, which rounds each
// tensor up to a power of two. You may capture a CUDA graph meanwhile, on another stream than the
// one that was current when the save began.

#ifndef TFCKPT_TORCH_H_
#define TFCKPT_TORCH_H_

#include <torch/nn/module.h>
#include <torch/nn/pimpl.h>
#include <torch/optim/optimizer.h>

#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "tfckpt/internal/torch_module.h"
#include "tfckpt/internal/torch_optimizer.h"
#include "tfckpt/internal/torch_scheduler.h"
#include "tfckpt/internal/torch_tensor.h"
#include "tfckpt/source.h"
#include "tfckpt/variables.h"

namespace tfckpt {

// A variable that alone holds its tensor is looked up at each use, as a std::vector is: it may
// be reassigned, and must outlive every save and restore. Of a temporary such as `w.t()`, or a
// shared const one such as an item of named_parameters(), the tensor itself is kept, as an
// optimizer keeps it; once nothing else shares its elements, saves and restores are refused.
//
// A variable that is shared and not const could mean either, and is refused. Bind std::ref(w)
// to follow the variable, or w.detach() to keep the tensor.
template <typename T>
struct Adapter<T, std::enable_if_t<std::is_same_v<T, at::Tensor>>> {
  template <typename X>
  static std::shared_ptr<Source> bind(std::string name, X&& x) {
    using Binding = internal::TorchTensorSource::Binding;
    Binding binding = Binding::kKeep;
    if (std::is_lvalue_reference_v<X> && (!x.defined() || x.use_count() == 1)) {
      binding = Binding::kFollow;
    } else if (std::is_same_v<X, at::Tensor&>) {
      binding = Binding::kUnclear;
    }
    return std::make_shared<internal::TorchTensorSource>(std::move(name), x, binding);
  }
};

// std::ref(variable) is looked up at each use, whoever else holds its tensor.
template <>
struct Adapter<std::reference_wrapper<at::Tensor>> {
  static std::shared_ptr<Source> bind(std::string name, const at::Tensor& variable) {
    return std::make_shared<internal::TorchTensorSource>(
        std::move(name), variable, internal::TorchTensorSource::Binding::kFollow);
  }
};

// The generator's state, as a uint8 tensor.
template <>
struct Adapter<at::Generator> {
  static std::shared_ptr<Source> bind(std::string name, const at::Generator& generator) {
    return std::make_shared<internal::TorchGeneratorSource>(std::move(name), generator);
  }
};

// A module's parameters and buffers as they are at each use. "conv1.weight" becomes
// "<name>/conv1/weight", or "conv1/weight" if the name is empty. Tied weights are saved
// once, under their first name, and restored from any of their names.
//
// Assigning to a member, as in `linear->weight = w`, registers nothing with libtorch, and is not
// seen here either. An overlapped save copies buffers at once, since a forward pass changes them.
template <typename T>
struct Adapter<T, std::enable_if_t<std::is_base_of_v<torch::nn::Module, T>>> {
  template <typename X>
  static std::shared_ptr<Source> bind(std::string name, X&& module) {
    static_assert(std::is_lvalue_reference_v<X>,
                  "a temporary would be gone before the first save: bind a module that lives on");
    const std::shared_ptr<const torch::nn::Module> unowned(std::shared_ptr<void>(), &module);
    return std::make_shared<internal::TorchModuleSource>(std::move(name), unowned);
  }
};

// The same through a std::shared_ptr or a holder such as torch::nn::Linear. That is copied,
// so assigning another module to it later changes nothing here.
template <typename M>
struct Adapter<std::shared_ptr<M>, std::enable_if_t<std::is_base_of_v<torch::nn::Module, M>>> {
  static std::shared_ptr<Source> bind(std::string name, std::shared_ptr<M> module) {
    return std::make_shared<internal::TorchModuleSource>(std::move(name), std::move(module));
  }
};
template <typename T>
struct Adapter<T, std::enable_if_t<std::is_base_of_v<torch::detail::ModuleHolderIndicator, T>>> {
  static std::shared_ptr<Source> bind(std::string name, const T& holder) {
    return std::make_shared<internal::TorchModuleSource>(
        std::move(name), holder.is_empty() ? nullptr : holder.ptr());
  }
};

// SGD, Adam, AdamW, RMSprop or Adagrad: "<name>/param_groups/0/lr" for each group, and
// "<name>/state/3/exp_avg", "<name>/state/3/step" and so on for parameter 3. A restore
// creates the state that the optimizer lacks, and drops what it did not have when saved.
//
// In a warm start a parameter gets all of its moments or none; only some is an error. Learning
// rates are restored, by the groups' positions, unless you exclude "<name>/param_groups". Other
// options, such as betas, stay as your code sets them.
template <typename T>
struct Adapter<T, std::enable_if_t<std::is_base_of_v<torch::optim::Optimizer, T>>> {
  static std::shared_ptr<Source> bind(std::string name, T& optimizer) {
    return std::make_shared<internal::TorchOptimizerSource>(
        std::move(name), internal::NamedTorchOptimizer{&optimizer, nullptr});
  }
};

// An optimizer whose state goes by the module's names for its parameters, as in
// "<name>/state/conv1/weight/exp_avg", so that it survives a change of their order. Each
// group gets the learning rate that its parameters had; if theirs differed, the restore fails.
// A parameter that is not the module's keeps its number. Both must outlive the binding.
inline internal::NamedTorchOptimizer with_names(torch::optim::Optimizer& optimizer,
                                                const torch::nn::Module& module) {
  return {&optimizer, &module};
}
void with_names(torch::optim::Optimizer& optimizer, const torch::nn::Module&& temporary) = delete;

template <>
struct Adapter<internal::NamedTorchOptimizer> {
  static std::shared_ptr<Source> bind(std::string name, internal::NamedTorchOptimizer optimizer) {
    return std::make_shared<internal::TorchOptimizerSource>(std::move(name), optimizer);
  }
};

}  // namespace tfckpt

#endif  // TFCKPT_TORCH_H_
