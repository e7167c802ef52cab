#include "summary/images.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/text.h"
#include "format/events/png.h"
#include "tfckpt/cast.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// The range and the scale are float32, and the products are of type Real.
template <typename Real>
absl::StatusOr<std::vector<uint8_t>> scale_pixels(Numbers image, size_t channels) {
  std::vector<Real> values(image.size());
  TFCKPT_RETURN_IF_ERROR(
      cast_elements(image.dtype(), image.data(), kDTypeOf<Real>, values.data(), values.size()));
  const auto finite = [&](size_t pixel) {
    return std::all_of(&values[pixel], &values[pixel] + channels,
                       [](Real value) { return std::abs(value) <= FLT_MAX; });
  };
  bool negative = false;
  float largest = 0;
  for (size_t pixel = 0; pixel < values.size(); pixel += channels) {
    if (!finite(pixel)) continue;
    for (size_t i = pixel; i < pixel + channels; ++i) {
      const auto value = static_cast<float>(values[i]);
      negative = negative || value < 0;
      largest = std::max(largest, std::abs(value));
    }
  }
  const float scale = largest < 1e-6F ? 0 : (negative ? 127.0F : 255.0F) / largest;
  const float offset = negative ? 128 : 0;

  constexpr uint8_t kRed[] = {255, 0, 0, 255};
  std::vector<uint8_t> bytes(values.size());
  for (size_t pixel = 0; pixel < values.size(); pixel += channels) {
    if (!finite(pixel)) {
      std::copy_n(kRed, channels, &bytes[pixel]);
      continue;
    }
    for (size_t i = pixel; i < pixel + channels; ++i) {
      // A fused multiply-add would round differently from TensorFlow.
      const volatile Real product = values[i] * scale;
      bytes[i] = static_cast<uint8_t>(product + offset);
    }
  }
  return bytes;
}

absl::StatusOr<Shape> image_batch_shape(const Shape& shape, size_t elements) {
  const auto refuse = [&](std::string_view why) {
    return absl::InvalidArgumentError(cat("images of shape ", shape.to_string(), " ", why));
  };
  if (shape.rank() < 2 || shape.rank() > 4 || !shape.valid()) {
    return refuse(
        "are not [batch, height, width, channels], [height, width, channels] or "
        "[height, width]");
  }
  const Shape batch =
      shape.rank() == 4 ? shape : Shape{1, shape[0], shape[1], shape.rank() == 3 ? shape[2] : 1};
  if (batch[3] != 1 && batch[3] != 3 && batch[3] != 4) {
    return refuse("must have 1, 3 or 4 channels, on the last axis");
  }
  if (static_cast<size_t>(shape.num_elements()) != elements) {
    return refuse(cat("need ", shape.num_elements(), " elements, but got ", elements));
  }
  const int64_t each = Shape{batch[1], batch[2], batch[3]}.num_elements();
  if (each == 0) return refuse("have no pixels");
  if (each < 0 || each > kMaxPngPixelBytes) return refuse("are above the limit of 512 MiB each");
  return batch;
}

}  // namespace

absl::StatusOr<std::vector<Image>> make_images(Numbers pixels, const Shape& shape,
                                               int max_outputs) {
  if (max_outputs < 1) {
    return absl::InvalidArgumentError(cat("max_outputs must be at least 1, not ", max_outputs));
  }
  TFCKPT_ASSIGN_OR_RETURN(const Shape batch, image_batch_shape(shape, pixels.size()));
  const auto height = static_cast<int32_t>(batch[1]);
  const auto width = static_cast<int32_t>(batch[2]);
  const auto channels = static_cast<int32_t>(batch[3]);
  const auto each = static_cast<size_t>(batch[1] * batch[2] * batch[3]);
  const auto count = static_cast<size_t>(std::min<int64_t>(batch[0], max_outputs));

  std::vector<Image> images;
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* bytes =
        static_cast<const uint8_t*>(pixels.data()) + i * each * dtype_size(pixels.dtype());
    std::vector<uint8_t> scaled;
    if (pixels.dtype() != DType::kUInt8) {
      const auto scale =
          pixels.dtype() == DType::kFloat64 ? &scale_pixels<double> : &scale_pixels<float>;
      TFCKPT_ASSIGN_OR_RETURN(scaled,
                              scale({pixels.dtype(), bytes, each}, static_cast<size_t>(channels)));
      bytes = scaled.data();
    }
    TFCKPT_ASSIGN_OR_RETURN(std::string png, encode_png(bytes, height, width, channels));
    images.push_back({height, width, channels, std::move(png)});
  }
  return images;
}

}  // namespace tfckpt::internal
