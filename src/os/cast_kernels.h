// Conversions between the common floating-point formats in vector registers, and the
// floating-point mode that all conversions rely on.

#ifndef TFCKPT_OS_CAST_KERNELS_H_
#define TFCKPT_OS_CAST_KERNELS_H_

#include <cstddef>
#include <cstdint>

namespace tfckpt::os {

// Each converts `count` elements, a multiple of kLanes, at any alignment, within a
// DefaultFloatMode. It rounds to nearest even and keeps subnormals. A NaN that enters or leaves a
// 16-bit format becomes the plain quiet NaN of its sign.
struct CastKernels {
  using Kernel = void (*)(const uint8_t* in, uint8_t* out, size_t count);
  static constexpr size_t kLanes = 16;

  Kernel float_to_bfloat16;
  Kernel bfloat16_to_float;
  Kernel float_to_half;
  Kernel half_to_float;
  Kernel float_to_double;
  Kernel double_to_float;
};

// Null if there are none for this processor.
const CastKernels* cast_kernels();

// While it lives, this thread rounds to nearest even, keeps subnormals and traps nothing. Training
// programs often flush subnormals to zero, and their threads pass that on to ours.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode();

 private:
  const uint64_t callers_mode_;
};

// The bits that steer this thread's arithmetic, 0 being the default. They are a register's on
// x86-64 and Arm64; elsewhere only the rounding direction is known.
uint64_t float_mode();
void set_float_mode(uint64_t mode);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_CAST_KERNELS_H_
