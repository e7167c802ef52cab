// As main.cc, in a process where libtorch, with its own use of Protobuf, is at work too.

#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>

#include <string>

#include "trainer.h"

int main(int argc, char** argv) {
  if (argc != 3 || !train_until(argv[1], std::stoll(argv[2]))) return 1;
  return at::ones({2, 3}).sum().item().toDouble() == 6 ? 0 : 1;
}
