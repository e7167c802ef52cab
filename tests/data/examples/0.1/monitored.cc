// Trains on Fashion-MNIST in a MonitoredSession, with curves, validation and export.
// Stop it however you like and run it again: it goes on, with one clean curve.
//
//   example_monitored --dir runs/monitored --steps 5000
//   tensorboard --logdir runs/monitored

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "common/dataset.h"
#include "common/flags.h"
#include "common/network.h"
#include "tfckpt/tfckpt.h"

namespace {

constexpr size_t kBatchSize = 64;
// Held out from the end of the training set.
constexpr size_t kValidationSize = 2000;

struct Options {
  std::string dir;
  std::string data = example::kDefaultDataFolder;
  int64_t steps = 5000;
  int64_t save_every = 250;
  int64_t summarise_every = 25;
};

example::Dataset split_off(example::Dataset& data, size_t count) {
  const size_t kept = data.size() - count;
  example::Dataset tail;
  tail.labels.assign(data.labels.data() + kept, data.labels.data() + data.size());
  tail.images.assign(data.images.data() + kept * example::kPixels,
                     data.images.data() + data.images.size());
  data.labels.resize(kept);
  data.images.resize(kept * example::kPixels);
  return tail;
}

tfckpt::Graph draw(const example::Network& network) {
  const tfckpt::Shape hidden = {-1, example::kHiddenUnits};
  const tfckpt::Shape logits = {-1, example::kClasses};
  tfckpt::Graph graph;
  for (const example::Parameter& p : network.parameters) graph.variable(p.name, p.shape);
  graph.input("images", {-1, example::kPixels})
      .input("labels", {-1}, tfckpt::DType::kUInt8)
      .op("hidden/product", "MatMul", {"images", "hidden/kernel"}, hidden)
      .op("hidden/sum", "BiasAdd", {"hidden/product", "hidden/bias"}, hidden)
      .op("hidden/relu", "Relu", {"hidden/sum"}, hidden)
      .op("dropout", "Dropout", {"hidden/relu"}, hidden)
      .op("output/product", "MatMul", {"dropout", "output/kernel"}, logits)
      .op("output/logits", "BiasAdd", {"output/product", "output/bias"}, logits)
      .op("loss", "SoftmaxCrossEntropy", {"output/logits", "labels"}, tfckpt::Shape{});
  return graph;
}

tfckpt::SessionOptions configure(const Options& options, const example::Network& network,
                                 const example::Dataset& held_out) {
  tfckpt::SessionOptions session;
  session.checkpoint_dir = options.dir;
  session.last_step = options.steps;
  session.save_checkpoint_steps = options.save_every;
  session.save_summaries_steps = options.summarise_every;
  session.log_step_count_steps = 2 * options.save_every;
  session.graph = draw(network);

  tfckpt::ValidationOptions validation;
  validation.every_n_steps = options.save_every;
  validation.early_stopping_rounds = 20 * options.save_every;
  const auto evaluate = [&network, &held_out] {
    const example::Metrics metrics = network.evaluate(held_out);
    return tfckpt::Metrics{{"loss", metrics.loss}, {"accuracy", metrics.accuracy}};
  };

  // Whoever loads the model needs neither the optimizer nor the data order.
  tfckpt::ExportOptions exporting;
  exporting.exclude = {"*/Adam*", "beta*_power", "rng", "data_cursor"};
  tfckpt::ExportOptions serving = exporting;
  serving.saved_model = true;

  session.hooks = {
      std::make_shared<tfckpt::NanTensorHook>("train/loss"),
      std::make_shared<tfckpt::ValidationMonitor>(evaluate, validation),
      std::make_shared<tfckpt::ExportMonitor>(2 * options.save_every, options.dir + "/export",
                                              /*exports_to_keep=*/2, exporting),
      // No interval: only when training ends.
      std::make_shared<tfckpt::ExportMonitor>(0, options.dir + "/saved_model", 1, serving),
      std::make_shared<tfckpt::ProgressBarHook>(),
  };
  return session;
}

absl::Status train(const Options& options, example::FashionMnist data) {
  if (data.train.size() <= kValidationSize) return absl::InvalidArgumentError("too few images");
  const example::Dataset held_out = split_off(data.train, kValidationSize);
  std::mt19937 rng(1);
  example::Network network(rng);
  example::DataCursor cursor;

  tfckpt::Variables variables;
  for (example::Parameter& p : network.parameters) {
    variables.add(p.name, p.value, p.shape)
        .add(p.name + "/Adam", p.m, p.shape)
        .add(p.name + "/Adam_1", p.v, p.shape);
  }
  variables.add("beta1_power", network.beta1_power).add("beta2_power", network.beta2_power);
  variables.add_state("rng", rng).add_state("data_cursor", cursor);

  TFCKPT_ASSIGN_OR_RETURN(auto session, tfckpt::MonitoredSession::open(
                                            variables, configure(options, network, held_out)));
  while (!session.should_stop()) {
    TFCKPT_RETURN_IF_ERROR(session.run([&](tfckpt::Step& step) {
      const example::Batch batch = cursor.next_batch(data.train, kBatchSize);
      const example::Metrics metrics = network.train(batch, rng);
      step.scalar("train/loss", metrics.loss);
      step.scalar("train/accuracy", metrics.accuracy);
      // These do nothing unless summaries are due.
      for (const example::Parameter& p : network.parameters) step.histogram(p.name, p.value);
      step.image("batch", batch.images, {kBatchSize, example::kImageSide, example::kImageSide, 1});
    }));
  }
  TFCKPT_RETURN_IF_ERROR(session.close());

  if (session.stop_reason() == tfckpt::StopReason::kSignal) {
    absl::PrintF("interrupted at step %d; run it again to go on\n", session.global_step());
  } else {
    absl::PrintF("test accuracy: %.2f%%\n", 100 * network.evaluate(data.test).accuracy);
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run_main(
      argc, argv, "Trains on Fashion-MNIST with TensorBoard summaries, validation and export.",
      {{"--dir", &options.dir, "the folder for checkpoints, event files and exports"},
       {"--steps", &options.steps, "the global step to train until"},
       {"--save-every", &options.save_every, "the steps between checkpoints and validations", 1},
       {"--summarise-every", &options.summarise_every, "the steps between summaries", 1},
       {"--data", &options.data, "the folder of the gzipped IDX files"}},
      [&]() -> absl::Status {
        TFCKPT_ASSIGN_OR_RETURN(auto data, example::load_fashion_mnist(options.data));
        return train(options, std::move(data));
      });
}
