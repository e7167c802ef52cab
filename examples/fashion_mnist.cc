// Trains a small network on Fashion-MNIST. Kill it at any moment and run it again:
// it ends with the same bits as a run that was never stopped.
//
//   example_fashion_mnist --dir runs/fashion --steps 5000
//
// With --mirror s3://bucket/fashion, that holds even if the folder is lost too.

#include <cstdint>
#include <random>
#include <string>

#include "absl/strings/str_format.h"
#include "common/dataset.h"
#include "common/flags.h"
#include "common/network.h"
#include "tfckpt/tfckpt.h"

namespace {

constexpr size_t kBatchSize = 64;

struct Options {
  std::string dir;
  std::string mirror;
  std::string data = example::kDefaultDataFolder;
  int64_t steps = 5000;
  int64_t save_every = 250;
};

absl::Status train(const Options& options, const example::FashionMnist& data) {
  std::mt19937 rng(1);
  example::Network network(rng);
  example::DataCursor cursor;

  // Name everything that the next step depends on. The memory stays ours.
  tfckpt::Variables variables;
  for (example::Parameter& p : network.parameters) {
    variables.add(p.name, p.value, p.shape)
        .add(p.name + "/Adam", p.m, p.shape)
        .add(p.name + "/Adam_1", p.v, p.shape);
  }
  variables.add("beta1_power", network.beta1_power).add("beta2_power", network.beta2_power);
  variables.add_state("rng", rng).add_state("data_cursor", cursor);

  // Go on from the latest checkpoint. A fresh start gives step 0.
  tfckpt::SaverOptions saving;
  saving.mirror = options.mirror;
  saving.schedule.every_steps = options.save_every;
  TFCKPT_ASSIGN_OR_RETURN(auto saver,
                          tfckpt::Saver::open(variables, options.dir + "/model.ckpt", saving));
  TFCKPT_ASSIGN_OR_RETURN(const auto resumed, saver.restore_latest());
  if (!resumed.prefix.empty()) {
    absl::PrintF("resumed at step %d from %s\n", resumed.step, resumed.prefix);
  }
  if (resumed.step >= options.steps)
    absl::PrintF("nothing to train: step %d is reached\n", options.steps);

  TFCKPT_RETURN_IF_ERROR(saver.stop_on_signals());
  for (int64_t step = resumed.step + 1; step <= options.steps; ++step) {
    const example::Metrics batch = network.train(cursor.next_batch(data.train, kBatchSize), rng);

    TFCKPT_ASSIGN_OR_RETURN(const bool due, saver.save_if_due(step));
    if (due) absl::PrintF("step %d/%d  loss %.4f  saving\n", step, options.steps, batch.loss);
  }
  if (resumed.step < options.steps) TFCKPT_RETURN_IF_ERROR(saver.save(options.steps).status());

  absl::PrintF("test accuracy: %.2f%%\n", 100 * network.evaluate(data.test).accuracy);
  return saver.wait();  // For the mirror to catch up.
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run_main(
      argc, argv, "Trains on Fashion-MNIST, going on from the latest checkpoint if there is one.",
      {{"--dir", &options.dir, "the folder for checkpoints"},
       {"--mirror", &options.mirror, "a URL or folder that gets a copy of them", 0, true},
       {"--steps", &options.steps, "the global step to train until"},
       {"--save-every", &options.save_every, "the steps between checkpoints", 1},
       {"--data", &options.data, "the folder of the gzipped IDX files"}},
      [&]() -> absl::Status {
        TFCKPT_ASSIGN_OR_RETURN(const auto data, example::load_fashion_mnist(options.data));
        return train(options, data);
      });
}
