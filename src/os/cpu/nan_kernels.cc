#include "os/nan_kernels.h"

#include "os/cpu/x86.h"

#include <cstring>

#if defined(__GNUC__)
#define TFCKPT_INTO_CALLER __attribute__((always_inline)) inline
#else
#define TFCKPT_INTO_CALLER inline
#endif

namespace tfckpt::os {
namespace {

// Takes from the front of the data all that fills whole `Words`: a uint64_t, or a vector of them.
// It is compiled as part of its caller, and so with the caller's instructions.
template <typename Words>
TFCKPT_INTO_CALLER bool take_words(const NanPattern& pattern, const uint8_t*& data, size_t& size) {
  const auto [top_bit, flip, headroom, either_sign] = pattern;
  const uint8_t* const start = data;
  const size_t taken = size - size % sizeof(Words);
  Words seen{};
  for (size_t at = 0; at < taken; at += sizeof(Words)) {
    Words y;
    std::memcpy(&y, start + at, sizeof y);
    y ^= flip;
    seen |= ((y & ~top_bit) + headroom) & (y | either_sign);
  }
  data += taken;
  size -= taken;
  uint64_t lanes[sizeof(Words) / 8];
  std::memcpy(lanes, &seen, sizeof seen);
  uint64_t any = 0;
  for (const uint64_t lane : lanes) any |= lane;
  return (any & top_bit) != 0;
}

#if defined(__GNUC__)
using Words128 = uint64_t __attribute__((vector_size(16)));
#endif

#if defined(__x86_64__) && defined(__GNUC__)
using Words256 = uint64_t __attribute__((vector_size(32)));
using Words512 = uint64_t __attribute__((vector_size(64)));

__attribute__((target("avx512f"))) bool take_avx512(const NanPattern& pattern, const uint8_t*& data,
                                                    size_t& size) {
  return take_words<Words512>(pattern, data, size);
}

__attribute__((target("avx2"))) bool take_avx2(const NanPattern& pattern, const uint8_t*& data,
                                               size_t& size) {
  return take_words<Words256>(pattern, data, size);
}
#endif

}  // namespace

// Each width leaves the next what does not fill its vectors.
bool any_nan(const NanPattern& pattern, const uint8_t* data, size_t size) {
#if defined(__x86_64__) && defined(__GNUC__)
  if (x86_features().avx512f && take_avx512(pattern, data, size)) return true;
  if (x86_features().avx2 && take_avx2(pattern, data, size)) return true;
#endif
#if defined(__GNUC__)
  if (take_words<Words128>(pattern, data, size)) return true;
#endif
  if (take_words<uint64_t>(pattern, data, size)) return true;
  if (size == 0) return false;
  uint8_t padded[8] = {};
  std::memcpy(padded, data, size);
  data = padded;
  size = sizeof padded;
  return take_words<uint64_t>(pattern, data, size);
}

}  // namespace tfckpt::os

#undef TFCKPT_INTO_CALLER
