// What the tests of tfckpt/torch.h share.

#ifndef TFCKPT_TESTS_ADAPTERS_TORCH_TESTING_H_
#define TFCKPT_TESTS_ADAPTERS_TORCH_TESTING_H_

#include <torch/cuda.h>
#include <torch/nn/module.h>
#include <torch/types.h>

#include <vector>

namespace tfckpt::test {

// The CPU, and a GPU where libtorch has one.
inline std::vector<at::Device> torch_devices() {
  std::vector<at::Device> devices = {at::kCPU};
  if (torch::cuda::is_available()) devices.emplace_back(at::kCUDA, 0);
  return devices;
}

// With random weights.
struct TorchLayer : torch::nn::Module {
  explicit TorchLayer(int64_t outputs = 3)
      : weight(register_parameter("weight", torch::randn({outputs, 4}))),
        bias(register_parameter("bias", torch::randn({outputs}))) {}

  at::Tensor weight;
  at::Tensor bias;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_ADAPTERS_TORCH_TESTING_H_
