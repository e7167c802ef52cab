// xxHash's XXH3 of 128 bits, on the processor's vector instructions.

#ifndef TFCKPT_OS_HASH128_H_
#define TFCKPT_OS_HASH128_H_

#include <cstddef>
#include <cstdint>

namespace tfckpt::os {

struct Hash128 {
  uint64_t low;
  uint64_t high;
};

inline bool operator==(const Hash128& a, const Hash128& b) {
  return a.low == b.low && a.high == b.high;
}

// Different bytes do not get the same hash by chance. It is no defence against a forger.
Hash128 hash128(const void* data, size_t size);

// The same, for hash128() to call on a processor that has AVX2.
Hash128 hash128_avx2(const void* data, size_t size);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_HASH128_H_
