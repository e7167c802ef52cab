#include "tfckpt/dlpack.h"

#include <cstdint>
#include <memory>
#include <vector>

#include "adapters/checks.h"
#include "cuda/context.h"
#include "cuda/fake_gpu.h"
#include "support/testing.h"
#include "tfckpt/cuda.h"

namespace tfckpt::test {
namespace {

TEST(CudaDlpackTest, ATensorOnAGpuIsBoundWithItsStream) {
  const auto gpu = std::make_shared<FakeGpu>();
  CUstream_st* const queue = gpu->new_stream();
  ASSERT_OK_AND_ASSIGN(const CudaStream stream, internal::CudaContext::open(gpu, queue, {}));
  float* const data = gpu->new_floats(8);
  gpu->queue_store(queue, data, counting(8));
  int64_t shape[] = {2, 3};
  int64_t strides[] = {3, 1};
  DLTensor tensor{data, {kDLCUDA, FakeGpu::kDevice}, 2, {kDLFloat, 32, 1}, shape, strides, 8};

  ASSERT_OK_AND_ASSIGN(const Tensor stored,
                       stored_tensor(Variables().add("x", on_stream(tensor, stream)), "x"));
  EXPECT_EQ(stored.shape(), Shape({2, 3}));
  EXPECT_EQ(*stored.to_vector<float>(), counting(6, 2));

#ifdef DLPACK_MAJOR_VERSION
  const DLManagedTensorVersioned flagged{
      {DLPACK_MAJOR_VERSION, 0}, nullptr, nullptr, DLPACK_FLAG_BITMASK_READ_ONLY, tensor};
  EXPECT_TRUE(Variables().add("x", on_stream(flagged, stream)).views().value().at(0).read_only);
#endif

  tensor.device = {kDLCPU, 0};
  EXPECT_ERROR(Variables().add("x", on_stream(tensor, stream)).views(), kInvalidArgument, "\"x\"",
               "CPU");
}

}  // namespace
}  // namespace tfckpt::test
