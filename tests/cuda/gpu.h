// What the tests and the benchmark on a real GPU share.

#ifndef TFCKPT_TESTS_CUDA_GPU_H_
#define TFCKPT_TESTS_CUDA_GPU_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

#include "absl/status/status.h"

namespace tfckpt::test {

// For the program's own calls, which are not what it tests.
inline void must(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(error));
  std::abort();
}

inline std::shared_ptr<float> device_floats(size_t count) {
  void* memory = nullptr;
  must(cudaMalloc(&memory, count * sizeof(float)));
  return {static_cast<float*>(memory), cudaFree};
}

inline std::shared_ptr<float> pinned_floats(size_t count) {
  void* memory = nullptr;
  must(cudaMallocHost(&memory, count * sizeof(float)));
  return {static_cast<float*>(memory), cudaFreeHost};
}

inline std::shared_ptr<CUstream_st> new_gpu_stream() {
  cudaStream_t stream = nullptr;
  must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

// Prints the figures for 4 GiB in 256 tensors, and leaves a checkpoint in `directory`.
absl::Status run_gpu_benchmark(const std::string& directory);

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_CUDA_GPU_H_
