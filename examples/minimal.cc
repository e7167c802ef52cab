// The least that a resumable training loop needs. It writes to runs/minimal.

#include <cstdint>
#include <iostream>
#include <random>
#include <vector>

#include "tfckpt/tfckpt.h"

namespace {

// Stands in for a real model: every weight follows noisy samples of one target.
void train_one_step(std::vector<float>& kernel, std::vector<float>& bias, std::mt19937& rng) {
  const float sample = std::normal_distribution<float>(1.0F, 0.1F)(rng);
  for (float& weight : kernel) weight += 0.001F * (sample - weight);
  for (float& weight : bias) weight += 0.001F * (sample - weight);
}

absl::Status train() {
  std::vector<float> kernel(784 * 10), bias(10);
  std::mt19937 rng;

  tfckpt::Variables variables;
  variables.add("dense/kernel", kernel, {784, 10}).add("dense/bias", bias).add_state("rng", rng);

  TFCKPT_ASSIGN_OR_RETURN(auto saver, tfckpt::Saver::open(variables, "runs/minimal/model.ckpt"));
  TFCKPT_ASSIGN_OR_RETURN(auto resumed, saver.restore_latest());  // step 0 on a fresh start
  TFCKPT_RETURN_IF_ERROR(saver.stop_on_signals());  // SIGTERM or Ctrl-C: save, and leave the loop
  for (int64_t step = resumed.step + 1; step <= 10000; ++step) {
    train_one_step(kernel, bias, rng);
    TFCKPT_RETURN_IF_ERROR(saver.save_if_due(step).status());  // as often as 2% of the time allows
  }
  return saver.save(10000).status();
}

}  // namespace

int main() {
  if (const absl::Status status = train(); !status.ok()) {
    std::cerr << status << '\n';
    return 1;
  }
  std::cout << "trained; the checkpoints are in runs/minimal\n";
}
