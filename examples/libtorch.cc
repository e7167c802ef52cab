// Trains a small convolutional network on Fashion-MNIST with libtorch. A run that is
// stopped and started again ends with the same bits as one that never was.
//
//   example_libtorch --dir runs/torch --steps 1000

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>
#include <torch/utils.h>

#include <cstdint>
#include <string>

#include "absl/strings/str_format.h"
#include "common/dataset.h"
#include "common/flags.h"
#include "tfckpt/tfckpt.h"
#include "tfckpt/torch.h"

namespace {

namespace nn = torch::nn;

constexpr size_t kBatchSize = 64;

struct Options {
  std::string dir;
  std::string data = example::kDefaultDataFolder;
  int64_t steps = 1000;
  int64_t save_every = 0;
};

struct Net : nn::Module {
  torch::Tensor forward(const example::Batch& batch) {
    torch::Tensor x = torch::tensor(batch.images).view({-1, 1, 28, 28});
    x = torch::max_pool2d(norm1(conv1(x)).relu(), 2);
    x = torch::max_pool2d(norm2(conv2(x)).relu(), 2);
    return output(dropout(x.flatten(1))).log_softmax(1);
  }

  nn::Conv2d conv1 = register_module("conv1", nn::Conv2d(1, 8, 5));
  nn::BatchNorm2d norm1 = register_module("norm1", nn::BatchNorm2d(8));
  nn::Conv2d conv2 = register_module("conv2", nn::Conv2d(8, 16, 3));
  nn::BatchNorm2d norm2 = register_module("norm2", nn::BatchNorm2d(16));
  nn::Dropout dropout = register_module("dropout", nn::Dropout(0.25));
  nn::Linear output = register_module("output", nn::Linear(16 * 5 * 5, 10));
};

torch::Tensor labels_of(const example::Batch& batch) {
  return torch::tensor(batch.labels, torch::kByte).to(torch::kLong);
}

double accuracy(Net& net, const example::Dataset& data) {
  const torch::NoGradGuard no_grad;
  net.eval();
  double correct = 0;
  for (size_t first = 0; first < data.size(); first += kBatchSize) {
    const example::Batch batch = data.slice(first, kBatchSize);
    correct += net.forward(batch).argmax(1).eq(labels_of(batch)).sum().item<double>();
  }
  return correct / static_cast<double>(data.size());
}

absl::Status train(const Options& options, const example::FashionMnist& data) {
  torch::set_num_threads(1);  // The order of a sum depends on how many threads share it.
  torch::manual_seed(1);
  Net net;
  torch::optim::Adam adam(net.parameters(), torch::optim::AdamOptions(3e-3));
  example::DataCursor cursor;

  // The new optimizer has no state yet. A restore creates it.
  tfckpt::Variables variables;
  variables.add("net", net)
      .add("optimizer", tfckpt::with_names(adam, net))
      .add("rng", at::globalContext().defaultGenerator(at::kCPU))
      .add_state("data_cursor", cursor);

  tfckpt::SaverOptions saving;
  saving.schedule.every_steps = options.save_every;
  TFCKPT_ASSIGN_OR_RETURN(auto saver,
                          tfckpt::Saver::open(variables, options.dir + "/model.ckpt", saving));
  TFCKPT_ASSIGN_OR_RETURN(const auto resumed, saver.restore_latest());
  if (!resumed.prefix.empty()) {
    absl::PrintF("resumed at step %d from %s\n", resumed.step, resumed.prefix);
  }

  for (int64_t step = resumed.step + 1; step <= options.steps; ++step) {
    const example::Batch batch = cursor.next_batch(data.train, kBatchSize);
    const torch::Tensor loss = torch::nll_loss(net.forward(batch), labels_of(batch));
    adam.zero_grad();
    loss.backward();
    adam.step();

    TFCKPT_ASSIGN_OR_RETURN(const bool due, saver.save_if_due(step));
    if (due) absl::PrintF("step %d/%d  loss %.4f\n", step, options.steps, loss.item<double>());
  }
  if (resumed.step < options.steps) {
    TFCKPT_ASSIGN_OR_RETURN(const std::string prefix, saver.save(options.steps));
    absl::PrintF("saved %s\n", prefix);
  }

  absl::PrintF("test accuracy: %.2f%%\n", 100 * accuracy(net, data.test));
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run_main(
      argc, argv, "Trains with libtorch, going on from the latest checkpoint if there is one.",
      {{"--dir", &options.dir, "the folder for checkpoints"},
       {"--steps", &options.steps, "the global step to train until"},
       {"--save-every", &options.save_every, "the steps between checkpoints; 0 for 2% of the time"},
       {"--data", &options.data, "the folder of the gzipped IDX files"}},
      [&]() -> absl::Status {
        TFCKPT_ASSIGN_OR_RETURN(const auto data, example::load_fashion_mnist(options.data));
        return train(options, data);
      });
}
