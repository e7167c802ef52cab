// Starts a new model from what fits in another model's checkpoint.
//
//   example_fashion_mnist --dir runs/fashion
//   example_partial_restore --from runs/fashion
//
// The new model shares the hidden layer, has three classes in place of ten, and
// adds a temperature.

#include <iostream>
#include <random>
#include <string>

#include "common/flags.h"
#include "common/network.h"
#include "tfckpt/tfckpt.h"

namespace {

absl::Status warm_start(const std::string& path) {
  std::mt19937 rng(2);
  example::Network network(rng, /*classes=*/3);
  float temperature = 1;

  tfckpt::Variables variables;
  for (example::Parameter& p : network.parameters) variables.add(p.name, p.value, p.shape);
  variables.add("output/temperature", temperature);

  // Without these two, the restore would list what does not fit and change nothing.
  tfckpt::RestoreOptions options;
  options.allow_missing = true;         // output/temperature
  options.allow_shape_mismatch = true;  // output/kernel, output/bias
  TFCKPT_ASSIGN_OR_RETURN(const auto report, tfckpt::Restorer(variables, options).restore(path));

  // What was not restored keeps its first value.
  std::cout << report << '\n';
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  std::string from;
  return example::run_main(
      argc, argv, "Restores only the matching variables from a run of example_fashion_mnist.",
      {{"--from", &from, "a training folder or a checkpoint's prefix"}},
      [&] { return warm_start(from); });
}
