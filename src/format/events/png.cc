#include "format/events/png.h"

#include <zlib.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "format/wire.h"

namespace tfckpt::internal {
namespace {

void append_png_integer(uint64_t value, std::string& out) {
  wire::put_fixed(out, static_cast<uint32_t>(value), /*big_endian=*/true);
}

void append_png_chunk(std::string_view type, std::string_view data, std::string& out) {
  append_png_integer(data.size(), out);
  const size_t start = out.size();
  out.append(type).append(data);
  append_png_integer(crc32_z(0, reinterpret_cast<const Bytef*>(&out[start]), out.size() - start),
                     out);
}

}  // namespace

absl::StatusOr<std::string> encode_png(const uint8_t* pixels, int32_t height, int32_t width,
                                       int32_t channels) {
  const auto rows = static_cast<size_t>(height);
  const size_t row_size = static_cast<size_t>(width) * static_cast<size_t>(channels);
  std::vector<uint8_t> unfiltered(rows * (1 + row_size));
  for (size_t row = 0; row < rows; ++row) {
    std::copy_n(pixels + row * row_size, row_size, &unfiltered[row * (1 + row_size) + 1]);
  }
  const auto unfiltered_size = static_cast<uLong>(unfiltered.size());
  uLongf size = compressBound(unfiltered_size);
  std::string compressed(size, '\0');
  // The fastest level, since the training thread waits for this.
  if (compress2(reinterpret_cast<Bytef*>(compressed.data()), &size, unfiltered.data(),
                unfiltered_size, Z_BEST_SPEED) != Z_OK) {
    return absl::ResourceExhaustedError("not enough memory to compress an image");
  }
  compressed.resize(size);

  constexpr char kBitDepth = 8;
  const char color_type = channels == 1 ? '\0' : channels == 3 ? '\2' : '\6';
  std::string header;
  append_png_integer(static_cast<uint64_t>(width), header);
  append_png_integer(rows, header);
  header += {kBitDepth, color_type, 0, 0, 0};

  std::string png = "\x89PNG\r\n\x1A\n";
  append_png_chunk("IHDR", header, png);
  append_png_chunk("IDAT", compressed, png);
  append_png_chunk("IEND", "", png);
  return png;
}

}  // namespace tfckpt::internal
