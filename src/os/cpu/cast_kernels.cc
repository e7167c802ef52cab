// What all processors share, and the stand-ins for those that have no file of their own.

#include "os/cast_kernels.h"

#include "os/cpu/x86.h"

#include <cfenv>

namespace tfckpt::os {

DefaultFloatMode::DefaultFloatMode() : callers_mode_(float_mode()) {
  if (callers_mode_ != 0) set_float_mode(0);
}

DefaultFloatMode::~DefaultFloatMode() {
  if (callers_mode_ != 0) set_float_mode(callers_mode_);
}

#if !defined(TFCKPT_X86) && !(defined(__GNUC__) && defined(__AARCH64EL__))

const CastKernels* cast_kernels() { return nullptr; }

uint64_t float_mode() { return static_cast<uint64_t>(std::fegetround() ^ FE_TONEAREST); }
void set_float_mode(uint64_t mode) { std::fesetround(static_cast<int>(mode) ^ FE_TONEAREST); }

#endif

}  // namespace tfckpt::os
