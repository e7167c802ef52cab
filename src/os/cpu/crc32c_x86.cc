// CRC-32C on x86-64.
//
// The `crc32` instruction takes three cycles but can start every cycle, so three
// streams keep it busy. Carry-less multiplication runs on another unit, and can
// fold 16-byte lanes forward onto later data: a lane with halves A and B, moved d
// bits on, is congruent to A·x^(d+64) + B·x^d. Products of bit-reversed operands
// come out 33 places further on, so every constant here is x^(n-33).

#include "os/crc32c_kernels.h"

#include "os/cpu/x86.h"

#ifdef TFCKPT_X86

#define TFCKPT_SSE42 TFCKPT_TARGET("sse4.2")
#define TFCKPT_CLMUL TFCKPT_TARGET("sse4.2,pclmul")
#define TFCKPT_AVX512 TFCKPT_TARGET("sse4.2,pclmul,avx512f,vpclmulqdq")

namespace tfckpt::os {
namespace {

TFCKPT_SSE42 uint32_t advance_one_stream(uint32_t state, const uint8_t* data, size_t size) {
  uint64_t wide = state;
  for (; size >= 8; data += 8, size -= 8) wide = _mm_crc32_u64(wide, crc_word_at(data));
  state = static_cast<uint32_t>(wide);
  for (; size > 0; ++data, --size) state = _mm_crc32_u8(state, *data);
  return state;
}

// The state after kBytes zero bytes.
template <size_t kBytes>
TFCKPT_CLMUL inline uint64_t skip_zeros(uint64_t state) {
  constexpr int64_t kFactor = crc_power(8 * kBytes - 33);
  const __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<int64_t>(state)),
                                               _mm_cvtsi64_si128(kFactor), 0);
  return _mm_crc32_u64(0, static_cast<uint64_t>(_mm_cvtsi128_si64(product)));
}

template <size_t kBytes>
inline __m128i fold_factors() {
  constexpr int64_t kEarlier = crc_power(8 * kBytes + 64 - 33);
  constexpr int64_t kLater = crc_power(8 * kBytes - 33);
  return _mm_set_epi64x(kLater, kEarlier);
}

inline __m128i lane_at(const uint8_t* data) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(data));
}

// Moves `lane` kBytes forward, onto `next`.
template <size_t kBytes>
TFCKPT_CLMUL inline __m128i fold(__m128i lane, __m128i next) {
  const __m128i factors = fold_factors<kBytes>();
  return _mm_xor_si128(_mm_xor_si128(_mm_clmulepi64_si128(lane, factors, 0x00), next),
                       _mm_clmulepi64_si128(lane, factors, 0x11));
}

// The state after four adjacent lanes.
TFCKPT_CLMUL inline uint64_t reduce_lanes(__m128i a, __m128i b, __m128i c, __m128i d) {
  const __m128i lane = fold<32>(fold<16>(a, b), fold<16>(c, d));
  return _mm_crc32_u64(_mm_crc32_u64(0, static_cast<uint64_t>(_mm_cvtsi128_si64(lane))),
                       static_cast<uint64_t>(_mm_extract_epi64(lane, 1)));
}

// Each round folds 64 bytes and gives 32 to each of three `crc32` streams.
constexpr size_t kFusedRound = 64 + 3 * 32;

// Takes kRounds * kFusedRound bytes: the folded part, then the streams' parts.
template <size_t kRounds>
TFCKPT_CLMUL uint32_t advance_fused_block(uint32_t state, const uint8_t* data) {
  constexpr size_t kStream = kRounds * 32;
  const uint8_t* words = data + kRounds * 64;
  __m128i a = _mm_xor_si128(lane_at(data), _mm_cvtsi32_si128(static_cast<int>(state)));
  __m128i b = lane_at(data + 16);
  __m128i c = lane_at(data + 32);
  __m128i d = lane_at(data + 48);
  uint64_t first = 0;
  uint64_t second = 0;
  uint64_t third = 0;
  for (size_t round = 1;; ++round) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i, words += 8) {
      first = _mm_crc32_u64(first, crc_word_at(words));
      second = _mm_crc32_u64(second, crc_word_at(words + kStream));
      third = _mm_crc32_u64(third, crc_word_at(words + 2 * kStream));
    }
    if (round == kRounds) break;
    data += 64;
    a = fold<64>(a, lane_at(data));
    b = fold<64>(b, lane_at(data + 16));
    c = fold<64>(c, lane_at(data + 32));
    d = fold<64>(d, lane_at(data + 48));
  }
  return static_cast<uint32_t>(skip_zeros<3 * kStream>(reduce_lanes(a, b, c, d)) ^
                               skip_zeros<2 * kStream>(first) ^ skip_zeros<kStream>(second) ^
                               third);
}

template <size_t kRounds>
TFCKPT_CLMUL inline void advance_fused_blocks(uint32_t& state, const uint8_t*& data, size_t& size) {
  constexpr size_t kBlock = kRounds * kFusedRound;
  for (; size >= kBlock; data += kBlock, size -= kBlock) {
    state = advance_fused_block<kRounds>(state, data);
  }
}

TFCKPT_CLMUL uint32_t advance_fused(uint32_t state, const uint8_t* data, size_t size) {
  advance_fused_blocks<204>(state, data, size);
  advance_fused_blocks<25>(state, data, size);
  advance_fused_blocks<6>(state, data, size);
  advance_fused_blocks<2>(state, data, size);
  return advance_one_stream(state, data, size);
}

// fold() for four lanes at once.
template <size_t kBytes>
TFCKPT_AVX512 inline __m512i fold_wide(__m512i lanes, __m512i next) {
  constexpr int64_t kEarlier = crc_power(8 * kBytes + 64 - 33);
  constexpr int64_t kLater = crc_power(8 * kBytes - 33);
  constexpr int kThreeWayXor = 0x96;
  const __m512i factors = _mm512_set4_epi64(kLater, kEarlier, kLater, kEarlier);
  return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(lanes, factors, 0x00),
                                   _mm512_clmulepi64_epi128(lanes, factors, 0x11), next,
                                   kThreeWayXor);
}

TFCKPT_AVX512 uint32_t advance_avx512(uint32_t state, const uint8_t* data, size_t size) {
  if (size < 256) return advance_one_stream(state, data, size);
  __m512i a = _mm512_xor_si512(_mm512_loadu_si512(data),
                               _mm512_maskz_set1_epi32(1, static_cast<int>(state)));
  __m512i b = _mm512_loadu_si512(data + 64);
  __m512i c = _mm512_loadu_si512(data + 128);
  __m512i d = _mm512_loadu_si512(data + 192);
  for (data += 256, size -= 256; size >= 256; data += 256, size -= 256) {
    a = fold_wide<256>(a, _mm512_loadu_si512(data));
    b = fold_wide<256>(b, _mm512_loadu_si512(data + 64));
    c = fold_wide<256>(c, _mm512_loadu_si512(data + 128));
    d = fold_wide<256>(d, _mm512_loadu_si512(data + 192));
  }
  alignas(64) uint8_t last[64];
  _mm512_store_si512(last, fold_wide<128>(fold_wide<64>(a, b), fold_wide<64>(c, d)));
  const uint64_t folded =
      reduce_lanes(lane_at(last), lane_at(last + 16), lane_at(last + 32), lane_at(last + 48));
  return advance_one_stream(static_cast<uint32_t>(folded), data, size);
}

}  // namespace

void add_x86_crc_kernels(std::vector<CrcKernel>& kernels) {
  if (!x86_features().sse42) return;
  kernels.push_back({"sse4.2", advance_one_stream});
  if (!x86_features().pclmul) return;
  kernels.push_back({"sse4.2+pclmul", advance_fused});
  if (x86_features().avx512f && x86_features().vpclmulqdq) {
    kernels.push_back({"avx512+vpclmulqdq", advance_avx512});
  }
}

}  // namespace tfckpt::os

#undef TFCKPT_SSE42
#undef TFCKPT_CLMUL
#undef TFCKPT_AVX512

#else

void tfckpt::os::add_x86_crc_kernels(std::vector<CrcKernel>& /*kernels*/) {}

#endif
