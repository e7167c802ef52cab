// gpu_test                  runs the tests that need a GPU
// gpu_test --benchmark DIR  measures stalls and restores, with its checkpoints in DIR
//
// Without a GPU it says so and exits with 77, which CTest shows as skipped.

#include <iostream>
#include <string_view>

#include "cuda/gpu.h"
#include "gtest/gtest.h"
#include "tfckpt/cuda.h"

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  const absl::Status gpu = tfckpt::CudaStream::open(nullptr).status();
  if (!gpu.ok()) {
    std::cout << "SKIPPED: " << gpu.message() << "\n";
    return absl::IsFailedPrecondition(gpu) ? 77 : 1;
  }
  if (argc == 1) return RUN_ALL_TESTS();
  if (argc != 3 || std::string_view(argv[1]) != "--benchmark") {
    std::cerr << "usage: gpu_test [--benchmark DIR]\n";
    return 2;
  }
  const absl::Status status = tfckpt::test::run_gpu_benchmark(argv[2]);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
