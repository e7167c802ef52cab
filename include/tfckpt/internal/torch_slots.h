// What each of libtorch's optimizers keeps for one parameter. Not for direct use.

#ifndef TFCKPT_INTERNAL_TORCH_SLOTS_H_
#define TFCKPT_INTERNAL_TORCH_SLOTS_H_

#include <torch/optim/adagrad.h>
#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>
#include <torch/optim/optimizer.h>
#include <torch/optim/rmsprop.h>
#include <torch/optim/sgd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <vector>

namespace tfckpt::internal {

using TorchParamState = torch::optim::OptimizerParamState;

// A copy of a parameter's state, which shares its tensors, and pointers to the copy's fields.
struct TorchSlots {
  struct Slot {
    const char* name;
    at::Tensor* tensor;
    // With its present options, the optimizer's step() uses it.
    bool needed;
  };

  std::unique_ptr<TorchParamState> state;
  int64_t* step = nullptr;
  std::vector<Slot> slots;
};

// Gives `slots` a copy of `present`, or a blank State. Null if `present` is of any other
// type, even a derived one, whose further fields would be lost.
template <typename State>
State* copy_torch_state(const TorchParamState* present, TorchSlots& slots) {
  if (present != nullptr && typeid(*present) != typeid(State)) return nullptr;
  slots.state = present != nullptr ? present->clone() : std::make_unique<State>();
  return static_cast<State*>(slots.state.get());
}

template <typename State>
void describe_adam(const TorchParamState* present, bool amsgrad, TorchSlots& out) {
  if (auto* state = copy_torch_state<State>(present, out)) {
    out.step = &state->step();
    out.slots = {{"exp_avg", &state->exp_avg(), true},
                 {"exp_avg_sq", &state->exp_avg_sq(), true},
                 {"max_exp_avg_sq", &state->max_exp_avg_sq(), amsgrad}};
  }
}

// `present` may be null. None if the optimizer is of an unknown kind.
inline std::optional<TorchSlots> torch_slots(const torch::optim::OptimizerOptions& options,
                                             const TorchParamState* present) {
  namespace optim = torch::optim;
  TorchSlots out;
  if (const auto* adam = dynamic_cast<const optim::AdamOptions*>(&options)) {
    describe_adam<optim::AdamParamState>(present, adam->amsgrad(), out);
  } else if (const auto* adamw = dynamic_cast<const optim::AdamWOptions*>(&options)) {
    describe_adam<optim::AdamWParamState>(present, adamw->amsgrad(), out);
  } else if (const auto* sgd = dynamic_cast<const optim::SGDOptions*>(&options)) {
    if (auto* state = copy_torch_state<optim::SGDParamState>(present, out)) {
      out.slots = {{"momentum_buffer", &state->momentum_buffer(), sgd->momentum() != 0}};
    }
  } else if (const auto* rmsprop = dynamic_cast<const optim::RMSpropOptions*>(&options)) {
    if (auto* state = copy_torch_state<optim::RMSpropParamState>(present, out)) {
      out.step = &state->step();
      out.slots = {{"square_avg", &state->square_avg(), true},
                   {"momentum_buffer", &state->momentum_buffer(), rmsprop->momentum() > 0},
                   {"grad_avg", &state->grad_avg(), rmsprop->centered()}};
    }
  } else if (dynamic_cast<const optim::AdagradOptions*>(&options) != nullptr) {
    if (auto* state = copy_torch_state<optim::AdagradParamState>(present, out)) {
      out.step = &state->step();
      out.slots = {{"sum", &state->sum(), true}};
    }
  }
  if (out.state == nullptr) return std::nullopt;
  return out;
}

// A parameter's key in Optimizer::state(): its address, which early releases print as text.
template <typename Map>
typename Map::key_type torch_state_key(const Map& /*states*/, const at::Tensor& parameter) {
  if constexpr (std::is_same_v<typename Map::key_type, std::string>) {
    std::ostringstream text;
    text << parameter.unsafeGetTensorImpl();
    return text.str();
  } else {
    return parameter.unsafeGetTensorImpl();
  }
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_TORCH_SLOTS_H_
