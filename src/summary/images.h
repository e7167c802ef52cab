// A batch of pixels as PNG files, scaled as TensorFlow 1 scales them.

#ifndef TFCKPT_SUMMARY_IMAGES_H_
#define TFCKPT_SUMMARY_IMAGES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "tfckpt/shape.h"
#include "tfckpt/summary.h"

namespace tfckpt::internal {

// The first `max_outputs` images, by the rules of Summary::image.
absl::StatusOr<std::vector<Image>> make_images(Numbers pixels, const Shape& shape, int max_outputs);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SUMMARY_IMAGES_H_
