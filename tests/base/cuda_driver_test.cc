#include "tfckpt/internal/cuda_driver.h"

#include <dlfcn.h>

#include <cstdint>

#include "support/testing.h"

namespace tfckpt::internal {
namespace {

TEST(CudaDriverTest, UsesTheDriverOnlyOnceTheProcessHasLoadedIt) {
  const auto stream = [](int device) {
    return reinterpret_cast<uintptr_t>(private_cuda_stream(device));
  };
  EXPECT_EQ(stream(0), 0U);

  void* const driver = dlopen(TFCKPT_FAKE_CUDA_DRIVER, RTLD_NOW);
  ASSERT_NE(driver, nullptr);
  // The digits are the count of streams, the context, and the flag for non-blocking.
  EXPECT_EQ(stream(1), 121U);
  EXPECT_EQ(stream(0), 211U);
  EXPECT_EQ(stream(1), 121U);
  EXPECT_EQ(stream(2), 0U);

  const auto capture_mode = reinterpret_cast<int (*)()>(dlsym(driver, "fake_capture_mode"));
  {
    const RelaxedCudaCapture relaxed;
    EXPECT_EQ(capture_mode(), 2);
  }
  EXPECT_EQ(capture_mode(), 0);
}

}  // namespace
}  // namespace tfckpt::internal
