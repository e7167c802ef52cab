// Conversions on Arm64, with the NEON instructions that every such processor has.

#include "os/cast_kernels.h"

#if defined(__AARCH64EL__) && defined(__GNUC__)

#include <arm_neon.h>

namespace tfckpt::os {
namespace {

float32x4_t load_floats(const uint8_t* in) { return vreinterpretq_f32_u8(vld1q_u8(in)); }
void store_floats(uint8_t* out, float32x4_t floats) { vst1q_u8(out, vreinterpretq_u8_f32(floats)); }

// Makes each NaN quiet, and drops its payload.
float32x4_t with_plain_nans(float32x4_t floats) {
  const uint32x4_t bits = vreinterpretq_u32_f32(floats);
  const uint32x4_t nans = vbslq_u32(vdupq_n_u32(0x80000000), bits, vdupq_n_u32(0x7FC00000));
  return vreinterpretq_f32_u32(vbslq_u32(vceqq_f32(floats, floats), bits, nans));
}

// Adding just under half of the last place that is kept, and that place's own bit, rounds to even.
void float_to_bfloat16(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 4) {
    const uint32x4_t bits = vreinterpretq_u32_f32(with_plain_nans(load_floats(in + 4 * i)));
    const uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
    const uint16x4_t upper_halves = vaddhn_u32(bits, vaddq_u32(odd, vdupq_n_u32(0x7FFF)));
    vst1_u8(out + 2 * i, vreinterpret_u8_u16(upper_halves));
  }
}

void bfloat16_to_float(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 4) {
    const uint32x4_t bits = vshll_n_u16(vreinterpret_u16_u8(vld1_u8(in + 2 * i)), 16);
    store_floats(out + 4 * i, with_plain_nans(vreinterpretq_f32_u32(bits)));
  }
}

void float_to_half(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 4) {
    const float16x4_t halves = vcvt_f16_f32(with_plain_nans(load_floats(in + 4 * i)));
    vst1_u8(out + 2 * i, vreinterpret_u8_f16(halves));
  }
}

void half_to_float(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 4) {
    const float16x4_t halves = vreinterpret_f16_u8(vld1_u8(in + 2 * i));
    store_floats(out + 4 * i, with_plain_nans(vcvt_f32_f16(halves)));
  }
}

void float_to_double(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 2) {
    const float64x2_t doubles = vcvt_f64_f32(vreinterpret_f32_u8(vld1_u8(in + 4 * i)));
    vst1q_u8(out + 8 * i, vreinterpretq_u8_f64(doubles));
  }
}

void double_to_float(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 2) {
    const float32x2_t floats = vcvt_f32_f64(vreinterpretq_f64_u8(vld1q_u8(in + 8 * i)));
    vst1_u8(out + 4 * i, vreinterpret_u8_f32(floats));
  }
}

}  // namespace

const CastKernels* cast_kernels() {
  static constexpr CastKernels kNeon = {float_to_bfloat16, bfloat16_to_float, float_to_half,
                                        half_to_float,     float_to_double,   double_to_float};
  return &kNeon;
}

uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

}  // namespace tfckpt::os

#endif
