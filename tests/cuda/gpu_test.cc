#include "cuda/gpu.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "adapters/checks.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/cuda.h"
#include "tfckpt/saver.h"

namespace tfckpt::test {
namespace {

static_assert(kDTypeOf<__half> == DType::kFloat16 && kDTypeOf<__nv_bfloat16> == DType::kBFloat16);

constexpr size_t kGpuCount = 3 << 20;
constexpr size_t kGpuBytes = kGpuCount * sizeof(float);

// Holds a stream up until it is opened, or for ten seconds.
class StreamGate {
 public:
  explicit StreamGate(cudaStream_t stream) : stream_(stream) {
    const auto hold = [](void* opened) {
      static_cast<std::future<void>*>(opened)->wait_for(std::chrono::seconds(10));
    };
    must(cudaLaunchHostFunc(stream, hold, &opened_));
  }
  ~StreamGate() {
    open_.set_value();
    must(cudaStreamSynchronize(stream_));
  }
  bool is_holding() const { return cudaStreamQuery(stream_) == cudaErrorNotReady; }

 private:
  cudaStream_t stream_;
  std::promise<void> open_;
  std::future<void> opened_ = open_.get_future();
};

// The parameter is CudaOptions::device_snapshot_bytes.
class GpuTest : public ::testing::TestWithParam<uint64_t> {
 protected:
  // Sets every byte of the tensor, though not for a while.
  void queue_fill(int byte) {
    const auto pause = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
    must(cudaLaunchHostFunc(stream_.get(), pause, nullptr));
    must(cudaMemsetAsync(data_.get(), byte, kGpuBytes, stream_.get()));
  }

  void expect_saved(int step) {
    ASSERT_OK_AND_ASSIGN(const Tensor w,
                         load_variable(dir_ / ("model-" + std::to_string(step)), "w"));
    EXPECT_TRUE(w.bytes() == std::vector<uint8_t>(kGpuBytes, static_cast<uint8_t>(step))) << step;
  }

  std::vector<float> download(const float* data) {
    std::vector<float> values(kGpuCount);
    must(cudaMemcpyAsync(values.data(), data, kGpuBytes, cudaMemcpyDefault, stream_.get()));
    must(cudaStreamSynchronize(stream_.get()));
    return values;
  }

  void expect_gpu_works_everywhere(float* data) {
    expect_works_everywhere(
        {1024, kGpuCount / 1024,
         [&](Variables& variables, const std::string& name) {
           variables.add(name, gpu_.tensor(data, {1024, kGpuCount / 1024}));
         },
         [&](const std::vector<float>& values) {
           must(cudaMemcpyAsync(data, values.data(), kGpuBytes, cudaMemcpyDefault, stream_.get()));
           must(cudaStreamSynchronize(stream_.get()));
         },
         [&] { return download(data); }});
  }

  TempDir dir_;
  std::shared_ptr<CUstream_st> stream_ = new_gpu_stream();
  std::shared_ptr<float> data_ = device_floats(kGpuCount);
  CudaStream gpu_ = CudaStream::open(stream_.get(), {GetParam()}).value();
  Saver saver_ =
      Saver::open(Variables().add("w", gpu_.tensor(data_.get(), {kGpuCount})), dir_ / "model")
          .value();
};

INSTANTIATE_TEST_SUITE_P(SnapshotOnHostOrDevice, GpuTest, ::testing::Values(0, kGpuBytes));

TEST_P(GpuTest, DeviceMemoryWorksEverywhere) { expect_gpu_works_everywhere(data_.get()); }

TEST_P(GpuTest, ManagedMemoryWorksEverywhere) {
  void* managed = nullptr;
  must(cudaMallocManaged(&managed, kGpuBytes));
  expect_gpu_works_everywhere(static_cast<float*>(managed));
  must(cudaFree(managed));
}

TEST_P(GpuTest, SavesAndRestoresComeBetweenTheWorkOnTheStream) {
  queue_fill(1);
  ASSERT_OK(saver_.save(1));
  for (const int step : {2, 3}) {
    queue_fill(step);
    ASSERT_OK(saver_.save_async(step));
    must(cudaMemsetAsync(data_.get(), 99, kGpuBytes, stream_.get()));
  }
  queue_fill(4);
  saver_.save_overlapped(4).value().before_update();
  must(cudaMemsetAsync(data_.get(), 99, kGpuBytes, stream_.get()));
  ASSERT_OK(saver_.wait());

  queue_fill(99);
  ASSERT_OK(saver_.restore_latest());
  ASSERT_OK(saver_.save(4));
  for (const int step : {1, 2, 3, 4}) expect_saved(step);
}

TEST_P(GpuTest, ABackgroundSaveReturnsWhileTheStreamIsStillBusy) {
  ASSERT_OK(saver_.save_async(0));  // Allocates.
  ASSERT_OK(saver_.wait());
  {
    const StreamGate gate(stream_.get());
    must(cudaMemsetAsync(data_.get(), 1, kGpuBytes, stream_.get()));
    const auto start = std::chrono::steady_clock::now();
    ASSERT_OK(saver_.save_async(1));
    EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(9));
  }
  ASSERT_OK(saver_.wait());
  expect_saved(1);
}

TEST_P(GpuTest, OtherStreamsAreNotWaitedFor) {
  const auto other = new_gpu_stream();
  const StreamGate gate(other.get());
  must(cudaMemsetAsync(data_.get(), 1, kGpuBytes, stream_.get()));
  ASSERT_OK(saver_.save_async(1));
  ASSERT_OK(saver_.restore_latest());
  ASSERT_OK(saver_.save(2));
  EXPECT_TRUE(gate.is_holding());
}

TEST_P(GpuTest, AGraphCanBeCapturedDuringABackgroundSaveButNotSavedFrom) {
  queue_fill(1);
  ASSERT_OK(saver_.save_async(1));
  must(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeGlobal));
  must(cudaMemsetAsync(data_.get(), 99, kGpuBytes, stream_.get()));
  EXPECT_OK(saver_.wait());
  EXPECT_ERROR(saver_.save(2), kFailedPrecondition, "\"w\"", "capturing");
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(stream_.get(), &graph), cudaSuccess);
  must(cudaGraphDestroy(graph));
  expect_saved(1);
}

TEST_P(GpuTest, AnIncrementalTableIsWrittenWhereItChanged) {
  Variables variables;
  variables.add("w", gpu_.tensor(data_.get(), {kGpuCount / 256, 256})).mark_incremental("w");
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, dir_ / "table/model"));
  queue_fill(1);
  ASSERT_OK(saver.save(0));
  for (const int step : {1, 2, 3}) {
    float* const row = data_.get() + static_cast<size_t>(step) * 25600;
    must(cudaMemsetAsync(row, 2, 1024, stream_.get()));
    const std::vector<float> expected = download(data_.get());
    ASSERT_OK(step == 1   ? saver.save(step).status()
              : step == 2 ? saver.save_async(step)
                          : saver.save_overlapped(step).status());
    must(cudaMemsetAsync(row, 99, 1024, stream_.get()));
    ASSERT_OK(saver.wait());
    EXPECT_EQ(saver.last_save()->stats.bytes_written, 1024U + 8);
    ASSERT_OK(saver.restore_latest());
    EXPECT_TRUE(download(data_.get()) == expected) << step;
  }
}

TEST_P(GpuTest, HostMemoryIsRefusedByNameAndLeavesNoErrorBehind) {
  float host[4] = {};
  const auto pinned = pinned_floats(4);
  for (float* const data : {&host[0], pinned.get()}) {
    EXPECT_ERROR(Variables().add("x", gpu_.tensor(data, {4})).views(), kInvalidArgument, "\"x\"",
                 "on a CUDA device");
  }
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

}  // namespace
}  // namespace tfckpt::test
