// What the libtorch adapter needs of CUDA and libtorch does not offer. It goes through the driver
// that the process has already loaded, so nothing has to link CUDA. Not for direct use.

#ifndef TFCKPT_INTERNAL_CUDA_DRIVER_H_
#define TFCKPT_INTERNAL_CUDA_DRIVER_H_

#include "tfckpt/export.h"

namespace tfckpt::internal {

// A cudaStream_t on this device that only tfckpt uses, and that is not ordered against the default
// stream. It lasts as long as the process. Null if CUDA's driver is not loaded, or refuses.
TFCKPT_API void* private_cuda_stream(int device);

// While it lives, this thread may allocate and wait although another is capturing a CUDA graph. In
// CUDA's default mode, such a call fails and spoils the capture.
class TFCKPT_API RelaxedCudaCapture {
 public:
  RelaxedCudaCapture();
  RelaxedCudaCapture(const RelaxedCudaCapture&) = delete;
  RelaxedCudaCapture& operator=(const RelaxedCudaCapture&) = delete;
  ~RelaxedCudaCapture();

 private:
  int mode_;
  bool exchanged_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_CUDA_DRIVER_H_
