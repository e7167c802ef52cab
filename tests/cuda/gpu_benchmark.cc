// A stall is the time between two events on the trainer's stream, one recorded before the
// call and one after it, so it counts both the host's time in the call and the queued copies.

#include <algorithm>

#include <cstdint>
#include <cstring>
#include <fstream>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cuda/gpu.h"
#include "tfckpt/cuda.h"
#include "tfckpt/saver.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {
namespace {

constexpr size_t kBenchTensors = 256;
constexpr size_t kBenchTensorCount = size_t{4} << 20;
constexpr size_t kBenchCount = kBenchTensors * kBenchTensorCount;
constexpr size_t kBenchBytes = kBenchCount * sizeof(float);

using Action = std::function<absl::Status()>;

class GpuBenchmark {
 public:
  explicit GpuBenchmark(std::string directory) : prefix_(std::move(directory) + "/model") {
    std::mt19937_64 random(1);
    auto* const words = reinterpret_cast<uint64_t*>(host_.get());
    for (size_t i = 0; i < kBenchBytes / 8; ++i) words[i] = random();
    copy(weights_.get(), host_.get()).IgnoreError();
  }

  absl::Status run() {
    const auto spare = device_floats(kBenchCount);
    TFCKPT_ASSIGN_OR_RETURN(const double device_copy,
                            median([&] { return copy(spare.get(), weights_.get()); }));
    TFCKPT_ASSIGN_OR_RETURN(const double pinned_copy,
                            median([&] { return copy(host_.get(), weights_.get()); }));
    print("one copy on the device", device_copy);
    print("one copy to pinned memory", pinned_copy);
    TFCKPT_RETURN_IF_ERROR(stall("stall, snapshot on the device", kBenchBytes, device_copy));
    TFCKPT_RETURN_IF_ERROR(stall("stall, snapshot to the host", 0, pinned_copy));
    TFCKPT_RETURN_IF_ERROR(restore());
    return incremental();
  }

 private:
  absl::Status copy(float* to, const float* from) {
    must(cudaMemcpyAsync(to, from, kBenchBytes, cudaMemcpyDefault, stream_.get()));
    return absl::OkStatus();
  }

  // In seconds on the stream, of five runs after one that warms up. `between` is not timed.
  absl::StatusOr<double> median(const Action& action, const Action& between = absl::OkStatus) {
    cudaEvent_t start = nullptr;
    cudaEvent_t stop = nullptr;
    must(cudaEventCreate(&start));
    must(cudaEventCreate(&stop));
    std::vector<double> seconds;
    for (int run = 0; run <= 5; ++run) {
      must(cudaEventRecord(start, stream_.get()));
      must(cudaEventSynchronize(start));
      TFCKPT_RETURN_IF_ERROR(action());
      must(cudaEventRecord(stop, stream_.get()));
      must(cudaEventSynchronize(stop));
      float milliseconds = 0;
      must(cudaEventElapsedTime(&milliseconds, start, stop));
      if (run > 0) seconds.push_back(milliseconds / 1000.0);
      TFCKPT_RETURN_IF_ERROR(between());
    }
    must(cudaEventDestroy(start));
    must(cudaEventDestroy(stop));
    std::sort(seconds.begin(), seconds.end());
    return seconds[seconds.size() / 2];
  }

  absl::StatusOr<Saver> open_saver(uint64_t device_snapshot_bytes, bool incremental = false) {
    TFCKPT_ASSIGN_OR_RETURN(const auto gpu,
                            CudaStream::open(stream_.get(), {device_snapshot_bytes}));
    Variables variables;
    for (size_t i = 0; i < kBenchTensors; ++i) {
      variables.add(absl::StrCat("w", i),
                    gpu.tensor(weights_.get() + i * kBenchTensorCount, {kBenchTensorCount}));
    }
    if (incremental) variables.mark_incremental("*");
    SaverOptions options;
    options.max_to_keep = 1;
    options.allow_earlier_step = true;
    return Saver::open(variables, prefix_, options);
  }

  absl::Status stall(const char* label, uint64_t device_snapshot_bytes, double ceiling) {
    TFCKPT_ASSIGN_OR_RETURN(Saver saver, open_saver(device_snapshot_bytes));
    TFCKPT_ASSIGN_OR_RETURN(const double seconds, median([&] { return saver.save_async(++step_); },
                                                         [&] { return saver.wait(); }));
    print(label, seconds, absl::StrFormat("%.2f times that copy", seconds / ceiling));
    print("  until its last save was durable", saver.last_save()->stats.elapsed.count());
    return absl::OkStatus();
  }

  absl::Status restore() {
    // A save bypasses the page cache, and so may a cold restore. A plain read fills it.
    TFCKPT_RETURN_IF_ERROR(warm(absl::StrCat(prefix_, "-", step_, ".data-00000-of-00001")));
    TFCKPT_ASSIGN_OR_RETURN(Saver saver, open_saver(0));
    const auto clear = [&] {
      must(cudaMemsetAsync(weights_.get(), 0, kBenchBytes, stream_.get()));
      return absl::OkStatus();
    };
    TFCKPT_ASSIGN_OR_RETURN(const double seconds,
                            median([&] { return saver.restore_latest().status(); }, clear));
    print("warm restore, checksums verified", seconds);

    TFCKPT_RETURN_IF_ERROR(saver.restore_latest().status());
    std::vector<float> restored(kBenchCount);
    TFCKPT_RETURN_IF_ERROR(copy(restored.data(), weights_.get()));
    must(cudaStreamSynchronize(stream_.get()));
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits must be equal.
    if (std::memcmp(restored.data(), host_.get(), kBenchBytes) != 0) {
      return absl::DataLossError("the restored bytes are not the saved ones");
    }
    return absl::OkStatus();
  }

  // The next 1% of the bytes change before each save.
  absl::Status incremental() {
    TFCKPT_ASSIGN_OR_RETURN(Saver saver, open_saver(0, /*incremental=*/true));
    size_t changed = 0;
    const auto change = [&] {
      must(cudaMemsetAsync(weights_.get() + changed, 1, kBenchBytes / 100, stream_.get()));
      changed += kBenchCount / 100;
      return absl::OkStatus();
    };
    TFCKPT_ASSIGN_OR_RETURN(const double seconds,
                            median([&] { return saver.save(++step_).status(); }, change));
    print("incremental save, 1% changed", seconds,
          absl::StrCat(saver.last_save()->stats.bytes_written, " bytes written"));
    return absl::OkStatus();
  }

  static absl::Status warm(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) return absl::NotFoundError(path);
    std::vector<char> buffer(size_t{4} << 20);
    while (file.read(buffer.data(), static_cast<std::streamsize>(buffer.size()))) continue;
    return absl::OkStatus();
  }

  static void print(const char* label, double seconds, const std::string& note = "") {
    absl::PrintF("%-36s %9.2f ms  %s\n", label, 1000 * seconds, note);
    std::fflush(stdout);
  }

  std::string prefix_;
  int64_t step_ = 0;
  std::shared_ptr<CUstream_st> stream_ = new_gpu_stream();
  std::shared_ptr<float> weights_ = device_floats(kBenchCount);
  std::shared_ptr<float> host_ = pinned_floats(kBenchCount);
};

}  // namespace

absl::Status run_gpu_benchmark(const std::string& directory) {
  cudaDeviceProp device{};
  must(cudaGetDeviceProperties(&device, 0));
  absl::PrintF("4 GiB in 256 tensors on %s, median of five\n", device.name);
  return GpuBenchmark(directory).run();
}

}  // namespace tfckpt::test
