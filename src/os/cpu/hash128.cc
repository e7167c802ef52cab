#include "os/hash128.h"

#include "os/cpu/x86.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tfckpt::os {

Hash128 hash128(const void* data, size_t size) {
#ifdef TFCKPT_X86
  if (x86_features().avx2) return hash128_avx2(data, size);
#endif
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  return {hash.low64, hash.high64};
}

}  // namespace tfckpt::os
