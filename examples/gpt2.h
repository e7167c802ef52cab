// GPT-2 in libtorch, without dropout. Its parts have the names that they have in transformers.

#ifndef TFCKPT_EXAMPLES_GPT2_H_
#define TFCKPT_EXAMPLES_GPT2_H_

#include <torch/nn/module.h>
#include <torch/nn/modules/container/modulelist.h>
#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/normalization.h>

#include <cmath>
#include <cstdint>
#include <memory>

#include "absl/strings/match.h"
#include "tfckpt/checkpoint_reader.h"

namespace example {

namespace nn = torch::nn;

struct Gpt2Size {
  int64_t vocabulary = 1;
  int64_t positions = 1;
  int64_t width = 1;
  int64_t layers = 0;
};

inline Gpt2Size size_of_gpt2(const tfckpt::CheckpointReader& published) {
  Gpt2Size size;
  for (const auto& [name, shape] : published.get_variable_to_shape_map()) {
    if (absl::EndsWith(name, "ln_1.weight")) ++size.layers;
    if (shape.rank() != 2) continue;
    if (absl::EndsWith(name, "wte.weight")) size.vocabulary = shape[0];
    if (absl::EndsWith(name, "wpe.weight")) size.positions = shape[0];
    if (absl::EndsWith(name, "wpe.weight")) size.width = shape[1];
  }
  return size;
}

class Gpt2Block : public nn::Module {
 public:
  explicit Gpt2Block(int64_t width) {
    const auto attn = register_module("attn", std::make_shared<nn::Module>());
    const auto mlp = register_module("mlp", std::make_shared<nn::Module>());
    ln_1_ = register_module("ln_1", nn::LayerNorm(nn::LayerNormOptions({width})));
    ln_2_ = register_module("ln_2", nn::LayerNorm(nn::LayerNormOptions({width})));
    attn_in_ = attn->register_module("c_attn", nn::Linear(width, 3 * width));
    attn_out_ = attn->register_module("c_proj", nn::Linear(width, width));
    mlp_in_ = mlp->register_module("c_fc", nn::Linear(width, 4 * width));
    mlp_out_ = mlp->register_module("c_proj", nn::Linear(4 * width, width));
  }

  // `x` has a row for each token.
  torch::Tensor forward(torch::Tensor x) {
    constexpr int64_t kHeadWidth = 64;
    const int64_t n = x.size(0);
    const torch::Tensor qkv = attn_in_(ln_1_(x)).view({n, 3, -1, kHeadWidth}).permute({1, 2, 0, 3});
    const torch::Tensor future = torch::full({n, n}, -INFINITY).triu(1);
    const torch::Tensor scores = qkv[0].matmul(qkv[1].transpose(1, 2)) / std::sqrt(kHeadWidth);
    x = x + attn_out_((scores + future).softmax(-1).matmul(qkv[2]).transpose(0, 1).flatten(1));
    return x + mlp_out_(torch::gelu(mlp_in_(ln_2_(x)), "tanh"));
  }

 private:
  nn::LayerNorm ln_1_ = nullptr;
  nn::LayerNorm ln_2_ = nullptr;
  nn::Linear attn_in_ = nullptr;
  nn::Linear attn_out_ = nullptr;
  nn::Linear mlp_in_ = nullptr;
  nn::Linear mlp_out_ = nullptr;
};

class Gpt2 : public nn::Module {
 public:
  explicit Gpt2(const Gpt2Size& size) {
    wte_ = transformer->register_module("wte", nn::Embedding(size.vocabulary, size.width));
    wpe_ = transformer->register_module("wpe", nn::Embedding(size.positions, size.width));
    for (int64_t i = 0; i < size.layers; ++i)
      h_->push_back(std::make_shared<Gpt2Block>(size.width));
    ln_f_ = transformer->register_module("ln_f", nn::LayerNorm(nn::LayerNormOptions({size.width})));
    // The output layer is tied to the embedding.
    register_module("lm_head", std::make_shared<nn::Module>())
        ->register_parameter("weight", wte_->weight);
  }

  // The mean loss of predicting each token from those before it.
  torch::Tensor loss(const torch::Tensor& tokens) {
    const torch::Tensor inputs = tokens.slice(0, 0, -1);
    torch::Tensor x = wte_(inputs) + wpe_(torch::arange(inputs.size(0)));
    for (const auto& block : *h_) x = block->as<Gpt2Block>()->forward(x);
    return torch::cross_entropy_loss(torch::linear(ln_f_(x), wte_->weight), tokens.slice(0, 1));
  }

  const std::shared_ptr<nn::Module> transformer =
      register_module("transformer", std::make_shared<nn::Module>());

 private:
  nn::Embedding wte_ = nullptr;
  nn::Embedding wpe_ = nullptr;
  nn::ModuleList h_ = transformer->register_module("h", nn::ModuleList());
  nn::LayerNorm ln_f_ = nullptr;
};

}  // namespace example

#endif  // TFCKPT_EXAMPLES_GPT2_H_
