// A PNG file: a signature, then the chunks IHDR, IDAT and IEND, each of them
//
//   u32 length | type | data | u32 CRC-32 of type and data
//
// with big-endian integers. IDAT is a zlib stream of the rows, each after a byte
// that names its filter.

#ifndef TFCKPT_FORMAT_EVENTS_PNG_H_
#define TFCKPT_FORMAT_EVENTS_PNG_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace tfckpt::internal {

// Keeps a chunk, and the event around it, within their 31-bit lengths.
inline constexpr int64_t kMaxPngPixelBytes = int64_t{1} << 29;

// `pixels` is [height, width, channels], with 1, 3 or 4 channels, of at least one
// and at most kMaxPngPixelBytes bytes.
absl::StatusOr<std::string> encode_png(const uint8_t* pixels, int32_t height, int32_t width,
                                       int32_t channels);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_EVENTS_PNG_H_
