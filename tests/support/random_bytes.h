// Seeded bytes for tests that move data.

#ifndef TFCKPT_TESTS_SUPPORT_RANDOM_BYTES_H_
#define TFCKPT_TESTS_SUPPORT_RANDOM_BYTES_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace tfckpt::test {

// Quick even when it is not optimised.
inline std::string random_bytes(size_t size, uint64_t seed = 1) {
  std::string bytes(size + 8, '\0');
  char* const out = bytes.data();
  uint64_t state = (seed + 1) * 0x9E3779B97F4A7C15;
  for (size_t i = 0; i < size; i += 8) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    std::memcpy(out + i, &state, 8);
  }
  bytes.resize(size);
  return bytes;
}

inline absl::Span<uint8_t> as_span(std::string& bytes) {
  return {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()};
}

inline std::string_view as_text(absl::Span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SUPPORT_RANDOM_BYTES_H_
