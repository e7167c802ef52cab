// CRC-32C (Castagnoli), on the processor's instructions where it has them.

#ifndef TFCKPT_BASE_CRC32C_H_
#define TFCKPT_BASE_CRC32C_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tfckpt::internal {

// The checksum of A followed by `data`, where `crc` is that of A (0 if A is empty).
uint32_t crc32c_extend(uint32_t crc, const void* data, size_t size);

inline uint32_t crc32c(std::string_view data) { return crc32c_extend(0, data.data(), data.size()); }

// Turns the checksum of A into its share of the checksum of A and `size` more bytes.
class CrcShift {
 public:
  explicit CrcShift(uint64_t size);
  uint32_t operator()(uint32_t crc) const;

 private:
  uint32_t factor_;
};

// The checksum of A followed by B, from theirs and B's length.
inline uint32_t crc32c_combine(uint32_t crc_a, uint32_t crc_b, uint64_t size_b) {
  return CrcShift(size_b)(crc_a) ^ crc_b;
}

// TensorFlow stores checksums masked, so that data which holds its own checksum
// still has a strong one.
inline constexpr uint32_t kCrcMaskDelta = 0xA282EAD8;
constexpr uint32_t mask_crc(uint32_t crc) { return ((crc >> 15) | (crc << 17)) + kCrcMaskDelta; }
constexpr uint32_t unmask_crc(uint32_t masked) {
  const uint32_t rotated = masked - kCrcMaskDelta;
  return (rotated >> 17) | (rotated << 15);
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_CRC32C_H_
