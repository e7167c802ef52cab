// Hints and stores that steer the processor's caches. They are inline, for inner loops.

#ifndef TFCKPT_OS_CACHE_H_
#define TFCKPT_OS_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__SSE2__) || defined(_M_X64)
#include <emmintrin.h>
#endif

namespace tfckpt::os {

inline constexpr int64_t kCacheLineBytes = 64;

// Each starts to fetch the cache line at `address`, which need not exist.
#ifdef __GNUC__
inline void prefetch(const void* address) { __builtin_prefetch(address); }
inline void prefetch_to_write(const void* address) { __builtin_prefetch(address, 1); }
#else
inline void prefetch(const void* /*address*/) {}
inline void prefetch_to_write(const void* /*address*/) {}
#endif

// A memcpy that neither fetches nor keeps the cache lines that it fills whole. Call
// finish_copies_past_caches() before another thread reads them.
inline void copy_past_caches(const uint8_t* from, uint8_t* to, int64_t bytes) {
  int64_t done = 0;
#if defined(__SSE2__) || defined(_M_X64)
  const auto head = static_cast<int64_t>((0 - reinterpret_cast<uintptr_t>(to)) % kCacheLineBytes);
  if (bytes >= head + kCacheLineBytes) {
    if (head > 0) std::memcpy(to, from, static_cast<size_t>(head));
    for (done = head; done + kCacheLineBytes <= bytes; done += kCacheLineBytes) {
      const auto* source = reinterpret_cast<const __m128i*>(from + done);
      auto* target = reinterpret_cast<__m128i*>(to + done);
      const __m128i a = _mm_loadu_si128(source);
      const __m128i b = _mm_loadu_si128(source + 1);
      const __m128i c = _mm_loadu_si128(source + 2);
      const __m128i d = _mm_loadu_si128(source + 3);
      _mm_stream_si128(target, a);
      _mm_stream_si128(target + 1, b);
      _mm_stream_si128(target + 2, c);
      _mm_stream_si128(target + 3, d);
    }
  }
#endif
  if (done < bytes) std::memcpy(to + done, from + done, static_cast<size_t>(bytes - done));
}

inline void finish_copies_past_caches() {
#if defined(__SSE2__) || defined(_M_X64)
  _mm_sfence();
#endif
}

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_CACHE_H_
