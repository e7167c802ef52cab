// Fits a linear map with Eigen, going on from the latest checkpoint. The matrices are
// column-major, and TensorFlow still sees weights(i, j) as weights[i, j].
//
//   example_eigen --dir runs/eigen --steps 200

#include "tfckpt/eigen.h"

#include <Eigen/Core>
#include <cstdint>
#include <iostream>
#include <string>

#include "common/flags.h"
#include "tfckpt/tfckpt.h"

namespace {

absl::Status train(const std::string& dir, int64_t steps) {
  const Eigen::MatrixXf inputs{{1, 0}, {0, 1}, {1, 1}, {2, -1}};
  const Eigen::MatrixXf targets = inputs * Eigen::MatrixXf{{1, 2, 3}, {4, 5, 6}};
  Eigen::MatrixXf weights = Eigen::MatrixXf::Zero(2, 3);
  Eigen::MatrixXf velocity = Eigen::MatrixXf::Zero(2, 3);

  tfckpt::Variables variables;
  variables.add("weights", weights).add("weights/Momentum", velocity);

  TFCKPT_ASSIGN_OR_RETURN(auto saver, tfckpt::Saver::open(variables, dir + "/model.ckpt"));
  TFCKPT_ASSIGN_OR_RETURN(const auto resumed, saver.restore_latest());
  for (int64_t step = resumed.step + 1; step <= steps; ++step) {
    velocity = 0.9F * velocity + inputs.transpose() * (inputs * weights - targets);
    weights -= 0.02F * velocity;
    TFCKPT_RETURN_IF_ERROR(saver.save_if_due(step).status());
  }
  if (resumed.step < steps) TFCKPT_RETURN_IF_ERROR(saver.save(steps).status());
  std::cout << "started at step " << resumed.step << "; the weights are now\n" << weights << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  std::string dir;
  int64_t steps = 200;
  return example::run_main(argc, argv, "Fits a linear map with Eigen.",
                           {{"--dir", &dir, "the folder for checkpoints"},
                            {"--steps", &steps, "the global step to train until"}},
                           [&] { return train(dir, steps); });
}
