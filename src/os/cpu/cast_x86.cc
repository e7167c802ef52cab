// Conversions on x86-64, with AVX2 and F16C. They outrun memory, so AVX-512 would add nothing, and
// its own instruction for bfloat16 flushes subnormals.

#include "os/cast_kernels.h"

#include "os/cpu/x86.h"

#ifdef TFCKPT_X86

#define TFCKPT_AVX2 TFCKPT_TARGET("avx2,f16c")

namespace tfckpt::os {
namespace {

// MXCSR: the six exception flags, and the masks that keep those exceptions from trapping.
constexpr uint32_t kExceptionFlags = 0x3F;
constexpr uint32_t kExceptionMasks = 0x1F80;

TFCKPT_AVX2 inline __m256 load_floats(const uint8_t* in) {
  return _mm256_castsi256_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(in)));
}

TFCKPT_AVX2 inline void store_floats(uint8_t* out, __m256 floats) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm256_castps_si256(floats));
}

inline __m128i load_half_vector(const uint8_t* in) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(in));
}

inline void store_half_vector(uint8_t* out, __m128i bits) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(out), bits);
}

// Makes each NaN quiet, and drops its payload. It compares integers, because clang would move a
// comparison of floats before a widening from float16, and there do it one element at a time.
TFCKPT_AVX2 inline __m256 with_plain_nans(__m256 floats) {
  const __m256i bits = _mm256_castps_si256(floats);
  const __m256i magnitudes = _mm256_and_si256(bits, _mm256_set1_epi32(0x7FFFFFFF));
  const __m256i nans = _mm256_cmpgt_epi32(magnitudes, _mm256_set1_epi32(0x7F800000));
  const __m256i payload = _mm256_srli_epi32(nans, 9);
  const __m256i quiet = _mm256_and_si256(nans, _mm256_set1_epi32(0x400000));
  return _mm256_castsi256_ps(_mm256_or_si256(_mm256_andnot_si256(payload, bits), quiet));
}

// Adding just under half of the last place that is kept, and that place's own bit, rounds to even.
TFCKPT_AVX2 inline __m256i rounded_upper_halves(const uint8_t* in) {
  const __m256i bits = _mm256_castps_si256(with_plain_nans(load_floats(in)));
  const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
  const __m256i bias = _mm256_add_epi32(odd, _mm256_set1_epi32(0x7FFF));
  return _mm256_srli_epi32(_mm256_add_epi32(bits, bias), 16);
}

TFCKPT_AVX2 void float_to_bfloat16(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 16) {
    // Packing works within each half of the registers, which leaves the middle quarters swapped.
    const __m256i packed = _mm256_packus_epi32(rounded_upper_halves(in + 4 * i),
                                               rounded_upper_halves(in + 4 * i + 32));
    store_floats(out + 2 * i, _mm256_castsi256_ps(_mm256_permute4x64_epi64(packed, 0xD8)));
  }
}

TFCKPT_AVX2 void bfloat16_to_float(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 8) {
    const __m256i bits = _mm256_slli_epi32(_mm256_cvtepu16_epi32(load_half_vector(in + 2 * i)), 16);
    store_floats(out + 4 * i, with_plain_nans(_mm256_castsi256_ps(bits)));
  }
}

TFCKPT_AVX2 void float_to_half(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 8) {
    const __m256 floats = with_plain_nans(load_floats(in + 4 * i));
    store_half_vector(out + 2 * i, _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
  }
}

TFCKPT_AVX2 void half_to_float(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 8) {
    store_floats(out + 4 * i, with_plain_nans(_mm256_cvtph_ps(load_half_vector(in + 2 * i))));
  }
}

TFCKPT_AVX2 void float_to_double(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 4) {
    const __m256d doubles = _mm256_cvtps_pd(_mm_castsi128_ps(load_half_vector(in + 4 * i)));
    store_floats(out + 8 * i, _mm256_castpd_ps(doubles));
  }
}

TFCKPT_AVX2 void double_to_float(const uint8_t* in, uint8_t* out, size_t count) {
  for (size_t i = 0; i < count; i += 4) {
    const __m128 floats = _mm256_cvtpd_ps(_mm256_castps_pd(load_floats(in + 8 * i)));
    store_half_vector(out + 4 * i, _mm_castps_si128(floats));
  }
}

}  // namespace

const CastKernels* cast_kernels() {
  static constexpr CastKernels kAvx2 = {float_to_bfloat16, bfloat16_to_float, float_to_half,
                                        half_to_float,     float_to_double,   double_to_float};
  return x86_features().avx2 && x86_features().f16c ? &kAvx2 : nullptr;
}

uint64_t float_mode() { return (_mm_getcsr() & ~kExceptionFlags) ^ kExceptionMasks; }

void set_float_mode(uint64_t mode) {
  _mm_setcsr((_mm_getcsr() & kExceptionFlags) | (static_cast<uint32_t>(mode) ^ kExceptionMasks));
}

}  // namespace tfckpt::os

#undef TFCKPT_AVX2

#endif
