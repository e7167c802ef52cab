// The inner loops of a strided copy, for elements of kSize bytes.

#ifndef TFCKPT_TENSOR_STRIDED_TILE_H_
#define TFCKPT_TENSOR_STRIDED_TILE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace tfckpt::internal::tile {

inline constexpr int64_t kLineBytes = 64;

// Copies `count` elements, each side `stride` bytes apart.
template <int64_t kSize>
inline void copy_run(const uint8_t* from, int64_t from_stride, uint8_t* to, int64_t to_stride,
                     int64_t count) {
  if (from_stride == kSize && to_stride == kSize) {
    std::memcpy(to, from, static_cast<size_t>(count * kSize));
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride, from + i * from_stride, kSize);
}

// Starts to fetch some bytes, which need not exist.
inline void prefetch(const uint8_t* begin, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += kLineBytes) __builtin_prefetch(begin + i);
  if (bytes > 0) __builtin_prefetch(begin + bytes - 1);
}

// The same for the two lines that stream_run() may fill only in part.
inline void prefetch_ends(const uint8_t* begin, int64_t bytes) {
  __builtin_prefetch(begin, 1);
  __builtin_prefetch(begin + bytes - 1, 1);
}

#ifdef __SSE2__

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

// Transposes a square whose rows are 16 bytes. Zipping the first half of the rows with the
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

// memcpy that does not first fetch the cache lines which it fills whole. Call
// finish_streams() before another thread looks.
inline void stream_run(const uint8_t* from, uint8_t* to, int64_t bytes) {
  const auto head = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kLineBytes);
  int64_t done = 0;
  if (bytes >= head + kLineBytes) {
    if (head > 0) std::memcpy(to, from, static_cast<size_t>(head));
    for (done = head; done + kLineBytes <= bytes; done += kLineBytes) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kLineBytes; i += 16) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + done + i),
                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done + i)));
      }
    }
  }
  if (done < bytes) std::memcpy(to + done, from + done, static_cast<size_t>(bytes - done));
}

inline void finish_streams() { _mm_sfence(); }

#else

template <int64_t kSize>
inline void transpose_square(const uint8_t* from, int64_t from_pitch, uint8_t* to,
                             int64_t to_pitch) {
  for (int64_t i = 0; i < 16 / kSize; ++i) {
    copy_run<kSize>(from + i * from_pitch, kSize, to + i * kSize, to_pitch, 16 / kSize);
  }
}

inline void stream_run(const uint8_t* from, uint8_t* to, int64_t bytes) {
  std::memcpy(to, from, static_cast<size_t>(bytes));
}

inline void finish_streams() {}

#endif  // __SSE2__

}  // namespace tfckpt::internal::tile

#endif  // TFCKPT_TENSOR_STRIDED_TILE_H_
