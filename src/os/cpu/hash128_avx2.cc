// xxHash chooses its instructions when it is compiled, so this file holds a second copy of it, and
// is compiled alone. All its functions are local to the file.

#include "os/hash128.h"

#include "os/cpu/x86.h"

#ifdef TFCKPT_X86

// These come first, so that their own inline functions stay fit for any processor.
#include <stdlib.h>  // NOLINT(*-deprecated-headers)
#include <string.h>  // NOLINT(*-deprecated-headers)

#include <utility>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx2")
#endif

#define XXH_INLINE_ALL
#define XXH_VECTOR 2  // XXH_AVX2
#include <xxhash.h>

namespace {
XXH128_hash_t xxh3_on_avx2(const void* data, size_t size) { return XXH3_128bits(data, size); }
}  // namespace

#ifdef __clang__
#pragma clang attribute pop
#endif

tfckpt::os::Hash128 tfckpt::os::hash128_avx2(const void* data, size_t size) {
  const XXH128_hash_t hash = xxh3_on_avx2(data, size);
  return {hash.low64, hash.high64};
}

#endif
