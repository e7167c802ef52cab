#include "os/hash128.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tfckpt::os {

Hash128 hash128(const void* data, size_t size) {
#if defined(__x86_64__) && defined(__GNUC__)
  if (__builtin_cpu_supports("avx2")) return hash128_avx2(data, size);
#endif
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  return {hash.low64, hash.high64};
}

}  // namespace tfckpt::os
