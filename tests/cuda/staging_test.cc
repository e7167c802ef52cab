#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "adapters/checks.h"
#include "cuda/context.h"
#include "cuda/fake_gpu.h"
#include "support/child_process.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/cuda.h"
#include "tfckpt/history.h"
#include "tfckpt/safetensors.h"
#include "tfckpt/saver.h"

namespace tfckpt::test {
namespace {

using Place = FakeGpu::Place;

constexpr uint64_t kAmple = std::numeric_limits<uint64_t>::max();
constexpr size_t kMiB = size_t{1} << 20;

class CudaStagingTest : public ::testing::Test {
 protected:
  // Binds "w0", "w1" and so on, of so many bytes each.
  void bind(const std::vector<size_t>& sizes, uint64_t device_snapshot_bytes = 0) {
    const CudaStream stream = open(device_snapshot_bytes);
    for (const size_t size : sizes) {
      const size_t count = size / sizeof(float);
      float* const data = gpu_->new_floats(count);
      variables_.add("w" + std::to_string(tensors_.size()), stream.tensor(data, {count}));
      tensors_.emplace_back(data, count);
    }
  }

  CudaStream open(uint64_t device_snapshot_bytes = 0) {
    return internal::CudaContext::open(gpu_, stream_, {device_snapshot_bytes}).value();
  }

  std::vector<float> values(size_t tensor, int step) const {
    return counting(static_cast<int64_t>(tensors_[tensor].size()),
                    static_cast<float>(1000 * step) + static_cast<float>(tensor));
  }

  void queue_step(int step) {
    for (size_t i = 0; i < tensors_.size(); ++i) {
      gpu_->queue_store(stream_, tensors_[i].data(), values(i, step));
    }
  }

  void expect_on_device(int step) {
    for (size_t i = 0; i < tensors_.size(); ++i) {
      EXPECT_TRUE(gpu_->load(stream_, tensors_[i].data(), tensors_[i].size()) == values(i, step))
          << "w" << i << " at step " << step;
    }
  }

  void expect_saved(int step) {
    for (size_t i = 0; i < tensors_.size(); ++i) {
      ASSERT_OK_AND_ASSIGN(
          const Tensor tensor,
          load_variable(dir_ / ("model-" + std::to_string(step)), "w" + std::to_string(i)));
      EXPECT_TRUE(*tensor.to_vector<float>() == values(i, step)) << "w" << i << " at step " << step;
    }
  }

  // As a background save does. Null where there was no room.
  std::vector<std::shared_ptr<Copier>> take_snapshots(uint64_t& budget) {
    std::vector<std::shared_ptr<Copier>> copiers;
    const std::vector<TensorView> views = variables_.views().value();
    copiers.reserve(views.size());
    for (const TensorView& view : views) copiers.push_back(view.copier->snapshot(budget).value());
    return copiers;
  }

  Saver open_saver() {
    SaverOptions options;
    options.transfer.max_threads = 1;  // So that the same calls are made each time.
    return Saver::open(variables_, dir_ / "model", options).value();
  }

  std::shared_ptr<FakeGpu> gpu_ = std::make_shared<FakeGpu>();
  CUstream_st* stream_ = gpu_->new_stream();
  std::vector<absl::Span<float>> tensors_;
  Variables variables_;
  TempDir dir_;
};

TEST_F(CudaStagingTest, AForkedChildIsRefused) {
  bind({64});
  const auto child = [&] { EXPECT_ERROR(variables_.views(), kFailedPrecondition, "forked child"); };
  EXPECT_EQ(ending_of(child), "exit 0");
  EXPECT_OK(variables_.views());
}

TEST_F(CudaStagingTest, NanOnTheDeviceIsNoticedByEveryKindOfSave) {
  const LogCapture log;
  bind({64, 5 * kMiB}, kAmple);
  Saver saver = open_saver();
  queue_step(1);
  ASSERT_OK(saver.save(1));
  std::vector<float> diverged = values(1, 2);
  diverged.back() = NAN;
  gpu_->queue_store(stream_, tensors_[1].data(), diverged);
  ASSERT_OK(saver.save(2));
  ASSERT_OK(saver.save_async(3));
  ASSERT_OK(saver.save_overlapped(4));
  ASSERT_OK(saver.wait());
  ASSERT_OK_AND_ASSIGN(const auto infos, list_checkpoints(dir_.path()));
  ASSERT_EQ(infos.size(), 4U);
  EXPECT_THAT(infos[0].kept_because, ::testing::Contains("last finite"));
  for (size_t i = 1; i < 4; ++i) EXPECT_THAT(infos[i].nan, ::testing::ElementsAre("w1")) << i;
}

TEST_F(CudaStagingTest, WorksEverywhereWithEitherKindOfSnapshot) {
  for (const int64_t rows : {1100, 40}) {
    const auto count = static_cast<size_t>(rows * 1001);
    float* const data = gpu_->new_floats(count);
    const CudaStream stream = open(rows == 40 ? kAmple : 0);
    expect_works_everywhere(
        {rows, 1001,
         [&](Variables& variables, const std::string& name) {
           variables.add(name, stream.tensor(data, {rows, 1001}));
         },
         [&](const std::vector<float>& values) { gpu_->queue_store(stream_, data, values); },
         [&] { return gpu_->load(stream_, data, count); },
         [&](Variables& variables, const Shape& whole, const Box& box) {
           variables.add_slice("w", stream.tensor(data, {rows, 1001}), whole, box);
         }});
  }
}

TEST_F(CudaStagingTest, AModelGoesOutOfTheDeviceAndBackIn) {
  constexpr int64_t kRows = 700;
  constexpr size_t kCount = kRows * 1001;
  const std::vector<float> original = counting(kRows * 1001, 0);
  float* const data = gpu_->new_floats(kCount);
  variables_.add("w", open().tensor(data, {kRows, 1001}));
  for (const bool transposed : {false, true}) {
    SafetensorsOptions out;
    if (transposed) out.mapping.transposes = {{"w"}};
    out.float_dtype = transposed ? DType::kFloat64 : DType::kFloat32;
    gpu_->queue_store(stream_, data, original);
    ASSERT_OK(export_safetensors(variables_, dir_ / "out", out));
    EXPECT_EQ(load_variable(dir_ / "out", "w")->shape()[0], transposed ? 1001 : kRows);

    gpu_->queue_store(stream_, data, std::vector<float>(kCount));
    RestoreOptions in;
    in.mapping = out.mapping;
    in.cast_floats = true;
    ASSERT_OK(Restorer(variables_, in).restore(dir_ / "out"));
    EXPECT_TRUE(gpu_->load(stream_, data, kCount) == original);
  }
}

// Only "w1" has room for a snapshot on the device. It is bound last, and so offered that first.
TEST_F(CudaStagingTest, AnIncrementalTableIsSetAsideAndWrittenWhereItChanged) {
  bind({5 * kMiB, kMiB}, kMiB);
  variables_.mark_incremental("w0").mark_incremental("w1");
  Saver saver = open_saver();
  std::vector<float> tables[] = {values(0, 1), values(1, 1)};
  for (size_t step = 0; step <= 3; ++step) {
    for (const size_t i : {0U, 1U}) {
      tables[i][step * 1000] = -1;
      gpu_->queue_store(stream_, tensors_[i].data(), tables[i]);
    }
    const auto at = static_cast<int64_t>(step);
    ASSERT_OK(step == 1   ? saver.save(at).status()
              : step == 3 ? saver.save_overlapped(at).status()
                          : saver.save_async(at));
    queue_step(9);
    expect_on_device(9);
    ASSERT_OK(saver.wait());
    EXPECT_EQ(saver.last_save()->stats.bytes_written, (step == 0 ? 6 * kMiB : 2048) + 8);
    EXPECT_TRUE(*load_variable(dir_.path(), "w0")->to_vector<float>() == tables[0]);
    EXPECT_TRUE(*load_variable(dir_.path(), "w1")->to_vector<float>() == tables[1]);
    EXPECT_EQ(gpu_->counts().device_bytes, kMiB);
    EXPECT_EQ(gpu_->counts().pinned_bytes, 2 * internal::CudaLane::kBufferBytes);
  }
}

TEST_F(CudaStagingTest, ASnapshotIsQueuedBetweenTwoStepsAndWaitsForNothing) {
  bind({kMiB, kMiB}, kMiB);
  queue_step(1);
  uint64_t budget = kAmple;
  const auto snapshots = take_snapshots(budget);
  EXPECT_EQ(gpu_->counts().queued, 4);
  EXPECT_EQ(gpu_->counts().device_bytes, kMiB);
  EXPECT_EQ(gpu_->counts().pinned_bytes, kMiB);
  EXPECT_EQ(budget, kAmple - kMiB);

  queue_step(2);
  for (const size_t i : {1U, 0U}) {
    std::vector<float> read(tensors_[i].size());
    ASSERT_OK(snapshots[i]->read(0, {reinterpret_cast<uint8_t*>(read.data()), kMiB}));
    EXPECT_TRUE(read == values(i, 1));
  }
  EXPECT_EQ(gpu_->counts().queued, 2) << "the second step was waited for";
}

TEST_F(CudaStagingTest, SnapshotsStayWithinTheirBudgetsAndSmallOnesShareABlock) {
  bind({4, 400, 4000, kMiB, 2 * kMiB, kMiB});
  uint64_t budget = 4 * kMiB;
  const auto snapshots = take_snapshots(budget);
  EXPECT_EQ(snapshots[4], nullptr);
  EXPECT_NE(snapshots[5], nullptr);
  EXPECT_EQ(budget, 0U);
  EXPECT_EQ(gpu_->counts().pinned_bytes, 4 * kMiB);
  EXPECT_EQ(gpu_->counts().allocations, 3);
  EXPECT_EQ(gpu_->counts().device_bytes, 0U);
}

TEST_F(CudaStagingTest, BuffersAreReusedAndOtherStreamsAreNotWaitedFor) {
  bind({kMiB, 12, kMiB / 2, 800}, kMiB);
  gpu_->queue_store(gpu_->new_stream(), gpu_->new_floats(1), {1});
  Saver saver = open_saver();
  int allocations = 0;
  for (int step = 1; step <= 4; ++step) {
    queue_step(step);
    ASSERT_OK(saver.save_async(step));
    queue_step(99);
    expect_on_device(99);
    ASSERT_OK(saver.restore_latest());
    expect_on_device(step);
    if (step == 1) allocations = gpu_->counts().allocations;
  }
  EXPECT_EQ(gpu_->counts().allocations, allocations);
  EXPECT_EQ(gpu_->counts().queued, 1);
}

TEST_F(CudaStagingTest, AFullDeviceIsReportedOnceAndSnapshotsGoToTheHost) {
  bind({kMiB, kMiB, kMiB}, kAmple);
  gpu_->limit(Place::kDevice, kMiB);
  Saver saver = open_saver();
  for (const int step : {1, 2}) {
    const LogCapture log;
    queue_step(step);
    ASSERT_OK(saver.save_async(step));
    queue_step(99);
    ASSERT_OK(saver.wait());
    expect_saved(step);
    EXPECT_EQ(log.text().find("device memory") != std::string::npos, step == 1) << log.text();
  }
}

TEST_F(CudaStagingTest, ARestoresWritesOverlapWithReadingButOthersAreDoneOnReturn) {
  class NoTensors : public Catalog {
    absl::StatusOr<TensorInfo> find(std::string_view) const override {
      return absl::NotFoundError("");
    }
    std::vector<std::string> names() const override { return {}; }
  };
  const auto source = Adapter<CudaTensor>::bind("w", open().tensor(gpu_->new_floats(1), {}));
  const std::vector<uint8_t> bytes(4);
  std::vector<TensorView> views;
  ASSERT_OK(source->list(views));
  ASSERT_OK(source->list_for_restore(NoTensors(), views));

  ASSERT_OK(views[0].copier->write(0, bytes));
  EXPECT_EQ(gpu_->counts().queued, 0);
  ASSERT_OK(views[1].copier->write(0, bytes));
  EXPECT_EQ(gpu_->counts().queued, 1);
  source->abandon_restore();
  EXPECT_EQ(gpu_->counts().queued, 0);
}

TEST_F(CudaStagingTest, AFaultInAnyCallIsReportedAndTheNextTryWorks) {
  bind({300 << 10, 300 << 10}, 300 << 10);
  Saver saver = open_saver();
  int step = 0;
  for (int call = 0;; ++call) {
    SCOPED_TRACE("fault at call " + std::to_string(call));
    queue_step(++step);
    gpu_->fail_after(call);
    absl::Status status = saver.save_async(step);
    status.Update(saver.wait());
    if (status.ok()) {
      expect_saved(step);
      queue_step(0);
      status = saver.restore_latest().status();
    }
    const bool unused = gpu_->fail_after(-1);
    if (status.ok()) {
      expect_on_device(step);
    } else {
      EXPECT_ERROR(status, kInternal, "simulated fault");
    }
    if (unused) {
      EXPECT_OK(status);
      EXPECT_GT(call, 30);
      break;
    }
    ASSERT_OK(saver.restore_latest());
    if (saver.last_save()) expect_on_device(static_cast<int>(saver.last_save()->step));
  }
}

TEST_F(CudaStagingTest, TheTrainersCurrentDeviceIsLeftAsItWas) {
  bind({400});
  queue_step(1);
  ASSERT_OK(gpu_->set_device(2));
  ASSERT_OK(open_saver().save(1));
  EXPECT_EQ(gpu_->current_device().value(), 2);
}

TEST_F(CudaStagingTest, RefusesByName) {
  const CudaStream stream = open();
  float* const data = gpu_->new_floats(6);
  float host[6] = {};
  const auto bound = [](const CudaTensor& tensor) { return Variables().add("x", tensor).views(); };
  EXPECT_ERROR(bound(stream.tensor(host, {6})), kInvalidArgument, "\"x\"", "not on the device");
  EXPECT_ERROR(bound(stream.tensor(data, {7})), kInvalidArgument, "\"x\"", "not on the device");
  EXPECT_ERROR(bound(stream.tensor({DType::kFloat32, {2, 3}, {1, 2}, data})), kInvalidArgument,
               "\"x\"", "row-major", "[1, 2]");
  EXPECT_ERROR(bound(stream.tensor({DType::kString, {1}, {}, data})), kInvalidArgument, "strings");
  EXPECT_OK(bound(stream.tensor(static_cast<float*>(nullptr), {0, 3})));
  EXPECT_TRUE(bound(stream.tensor<const float>(data, {6})).value().at(0).read_only);
  gpu_->set_capturing(true);
  EXPECT_ERROR(bound(stream.tensor(data, {6})), kFailedPrecondition, "\"x\"", "capturing");
}

TEST(CudaStreamTest, AMachineWithoutAGpuSaysSo) {
  setenv("CUDA_VISIBLE_DEVICES", "-1", 1);
  EXPECT_ERROR(CudaStream::open(nullptr), kFailedPrecondition, "no usable CUDA device");
}

}  // namespace
}  // namespace tfckpt::test
