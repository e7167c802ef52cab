// Updates weights on a GPU and saves them in the background, without ever waiting for the stream.
//
//   example_cuda --dir runs/cuda --steps 1000

#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>

#include "common/flags.h"
#include "tfckpt/cuda.h"
#include "tfckpt/tfckpt.h"

namespace {

constexpr int kRows = 4096;
constexpr int kColumns = 1024;
constexpr size_t kBytes = sizeof(float) * kRows * kColumns;

// A step of gradient descent that draws each weight towards its column's number.
__global__ void descend(float* weights) {
  float& weight = weights[blockIdx.x * kColumns + threadIdx.x];
  weight -= 0.01F * (weight - static_cast<float>(threadIdx.x));
}

absl::Status check(cudaError_t error) {
  return error == cudaSuccess ? absl::OkStatus() : absl::InternalError(cudaGetErrorString(error));
}

absl::Status train(const std::string& dir, int64_t steps) {
  const cudaStream_t stream = cudaStreamPerThread;
  tfckpt::CudaOptions options;
  options.device_snapshot_bytes = kBytes;  // Without this, snapshots go to pinned host memory.
  TFCKPT_ASSIGN_OR_RETURN(const auto gpu, tfckpt::CudaStream::open(stream, options));

  float* weights = nullptr;
  TFCKPT_RETURN_IF_ERROR(check(cudaMalloc(&weights, kBytes)));
  const std::shared_ptr<void> owner(weights, cudaFree);
  TFCKPT_RETURN_IF_ERROR(check(cudaMemsetAsync(weights, 0, kBytes, stream)));

  tfckpt::Variables variables;
  variables.add("weights", gpu.tensor(weights, {kRows, kColumns}));

  // The loop only queues work, so its own time says little of what a save costs. Go by steps.
  tfckpt::SaverOptions saving;
  saving.schedule.every_steps = 250;
  TFCKPT_ASSIGN_OR_RETURN(auto saver, tfckpt::Saver::open(variables, dir + "/model.ckpt", saving));
  TFCKPT_ASSIGN_OR_RETURN(const auto resumed, saver.restore_latest());
  for (int64_t step = resumed.step + 1; step <= steps; ++step) {
    descend<<<kRows, kColumns, 0, stream>>>(weights);
    TFCKPT_RETURN_IF_ERROR(check(cudaGetLastError()));
    TFCKPT_RETURN_IF_ERROR(saver.save_if_due(step).status());
  }
  if (resumed.step < steps) TFCKPT_RETURN_IF_ERROR(saver.save(steps).status());
  if (const auto last = saver.last_save()) std::printf("saved %s\n", last->prefix.c_str());
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  std::string dir;
  int64_t steps = 1000;
  return example::run_main(argc, argv, "Saves weights from a GPU in the background.",
                           {{"--dir", &dir, "the folder for checkpoints"},
                            {"--steps", &steps, "the global step to train until"}},
                           [&] { return train(dir, steps); });
}
