#include "trainer.h"

#include <tfckpt/tfckpt.h>

#include <iostream>
#include <random>
#include <vector>

namespace {

absl::Status train(const std::string& directory, int64_t steps) {
  std::vector<float> weights(6);
  std::mt19937 rng;
  tfckpt::Variables variables;
  variables.add("weights", weights, {2, 3}).add_state("rng", rng);

  TFCKPT_ASSIGN_OR_RETURN(auto saver, tfckpt::Saver::open(variables, directory + "/model.ckpt"));
  TFCKPT_ASSIGN_OR_RETURN(const auto resumed, saver.restore_latest());
  std::cout << "resumed at " << resumed.step << '\n';
  for (int64_t step = resumed.step + 1; step <= steps; ++step) {
    for (float& weight : weights) weight += static_cast<float>(rng() % 100);
    if (step % 10 == 0) TFCKPT_RETURN_IF_ERROR(saver.save_async(step));
  }
  return saver.wait();
}

}  // namespace

bool train_until(const std::string& directory, int64_t steps) {
  const absl::Status status = train(directory, steps);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok();
}
