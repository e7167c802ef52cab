// Transposing a small square of elements in vector registers.

#ifndef TFCKPT_OS_TRANSPOSE_H_
#define TFCKPT_OS_TRANSPOSE_H_

#include <cstdint>
#include <cstring>

#if defined(__SSE2__) || defined(_M_X64)
#include <emmintrin.h>
#endif

namespace tfckpt::os {

// Copies elements of kSize bytes one at a time, for what is too narrow for a square.
template <int64_t kSize>
inline void copy_elements(const uint8_t* from, int64_t from_stride, uint8_t* to, int64_t to_stride,
                          int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride, from + i * from_stride, kSize);
}

#if defined(__SSE2__) || defined(_M_X64)

// Interleaves the elements of two vectors.
template <int64_t kSize>
inline void zip(__m128i a, __m128i b, __m128i& low, __m128i& high) {
  if constexpr (kSize == 1) {
    low = _mm_unpacklo_epi8(a, b);
    high = _mm_unpackhi_epi8(a, b);
  } else if constexpr (kSize == 2) {
    low = _mm_unpacklo_epi16(a, b);
    high = _mm_unpackhi_epi16(a, b);
  } else if constexpr (kSize == 4) {
    low = _mm_unpacklo_epi32(a, b);
    high = _mm_unpackhi_epi32(a, b);
  } else {
    low = _mm_unpacklo_epi64(a, b);
    high = _mm_unpackhi_epi64(a, b);
  }
}

// Transposes a square of elements of kSize bytes, whose rows are 16 bytes long and a pitch apart.
// Zipping the first half of the rows with the
// second rotates the bits of an element's (row, column) by one, so log2(side) rounds swap them.
template <int64_t kSize>
inline void transpose_square(const uint8_t* from, int64_t from_pitch, uint8_t* to,
                             int64_t to_pitch) {
  constexpr int kSide = 16 / kSize;
  __m128i rows[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) std::memcpy(&rows[i], from + i * from_pitch, 16);
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    __m128i next[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      zip<kSize>(rows[i], rows[i + kSide / 2], next[2 * i], next[2 * i + 1]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) rows[i] = next[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) std::memcpy(to + i * to_pitch, &rows[i], 16);
}

#else

template <int64_t kSize>
inline void transpose_square(const uint8_t* from, int64_t from_pitch, uint8_t* to,
                             int64_t to_pitch) {
  for (int64_t row = 0; row < 16 / kSize; ++row) {
    for (int64_t column = 0; column < 16 / kSize; ++column) {
      std::memcpy(to + column * to_pitch + row * kSize, from + row * from_pitch + column * kSize,
                  kSize);
    }
  }
}

#endif

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_TRANSPOSE_H_
