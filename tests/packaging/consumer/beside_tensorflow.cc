// As main.cc, after which TensorFlow's reader opens the checkpoint in the same process.

#include <cstdint>
#include <iostream>
#include <string>

#include "tensorflow/core/util/tensor_bundle/tensor_bundle.h"
#include "trainer.h"

int main(int argc, char** argv) {
  if (argc != 3 || !train_until(argv[1], std::stoll(argv[2]))) return 1;

  const std::string prefix = std::string(argv[1]) + "/model.ckpt-" + argv[2];
  tensorflow::BundleReader reader(tensorflow::Env::Default(), prefix);
  tensorflow::Tensor step;
  const auto status = reader.status().ok() ? reader.Lookup("global_step", &step) : reader.status();
  if (!status.ok()) std::cerr << status.ToString() << '\n';
  return status.ok() && step.scalar<int64_t>()() == std::stoll(argv[2]) ? 0 : 1;
}
