// Which instructions an x86-64 processor has, and how each compiler lets one function use them.

#ifndef TFCKPT_OS_CPU_X86_H_
#define TFCKPT_OS_CPU_X86_H_

#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#define TFCKPT_X86
#define TFCKPT_TARGET(instructions) __attribute__((target(instructions)))
#elif defined(_M_X64) && !defined(_M_ARM64EC) && !defined(__clang__)
#include <intrin.h>
#define TFCKPT_X86
#define TFCKPT_TARGET(instructions)  // MSVC allows them all anywhere.
#endif

#ifdef TFCKPT_X86

#include <immintrin.h>

#include <array>
#include <cstdint>

namespace tfckpt::os {

struct X86Features {
  bool sse42 = false;
  bool pclmul = false;
  bool avx2 = false;
  bool f16c = false;
  bool avx512f = false;
  bool vpclmulqdq = false;
};

// EAX, EBX, ECX and EDX.
inline std::array<int, 4> cpuid_leaf(int leaf) {
  std::array<int, 4> found{};
#ifdef __GNUC__
  __cpuid_count(leaf, 0, found[0], found[1], found[2], found[3]);
#else
  __cpuidex(found.data(), leaf, 0);
#endif
  return found;
}

TFCKPT_TARGET("xsave") inline X86Features find_x86_features() {
  const auto has = [](int word, int bit) { return (word >> bit & 1) != 0; };
  const int basic = cpuid_leaf(1)[2];
  const std::array<int, 4> extended = cpuid_leaf(0)[0] >= 7 ? cpuid_leaf(7) : std::array<int, 4>{};
  // Wide registers are usable only if the system saves them when it switches threads.
  const uint64_t saved = has(basic, 27) ? static_cast<uint64_t>(_xgetbv(0)) : 0;
  const bool has_256_bits = (saved & 0x06) == 0x06;
  const bool has_512_bits = (saved & 0xE6) == 0xE6;

  X86Features features;
  features.sse42 = has(basic, 20);
  features.pclmul = has(basic, 1);
  features.avx2 = has_256_bits && has(extended[1], 5);
  features.f16c = has_256_bits && has(basic, 29);
  features.avx512f = has_512_bits && has(extended[1], 16);
  features.vpclmulqdq = has_256_bits && has(extended[2], 10);
  return features;
}

inline const X86Features& x86_features() {
  static const X86Features features = find_x86_features();
  return features;
}

}  // namespace tfckpt::os

#endif  // TFCKPT_X86

#endif  // TFCKPT_OS_CPU_X86_H_
