// What the files of a V1 checkpoint hold between them, and where.

#ifndef TFCKPT_CHECKPOINT_V1_V1_CATALOG_H_
#define TFCKPT_CHECKPOINT_V1_V1_CATALOG_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "checkpoint/v1/v1_file.h"
#include "tfckpt/dtype.h"
#include "tfckpt/file_system.h"
#include "tfckpt/shape.h"

namespace tfckpt::internal {

struct V1Slice {
  Box box;
  std::string key;
  size_t file = 0;
  size_t block = 0;
  // Whether that block exists, and is large enough for all that is said to be in it.
  bool backed = false;
};

struct V1Tensor {
  std::string name;
  DType dtype = DType::kInvalid;
  Shape shape;
  // They do not overlap, but may leave gaps.
  std::vector<V1Slice> slices;
};

struct V1Catalog {
  std::vector<V1File> files;
  // Sorted by name.
  std::vector<V1Tensor> tensors;
};

// Fails as open_v1_checkpoint() does.
absl::StatusOr<V1Catalog> read_v1_catalog(FileSystem& fs, const std::string& prefix);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_V1_V1_CATALOG_H_
