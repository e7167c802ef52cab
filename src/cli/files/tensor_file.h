// A checkpoint, a .safetensors file or an .npz archive, seen as named tensors
// that are read on demand.

#ifndef TFCKPT_CLI_FILES_TENSOR_FILE_H_
#define TFCKPT_CLI_FILES_TENSOR_FILE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/dtype.h"
#include "tfckpt/file_system.h"
#include "tfckpt/shape.h"
#include "tfckpt/tensor.h"

namespace tfckpt::cli {

enum class Format { kCheckpoint, kSafetensors, kNpz };

// By the extension, in either case. Anything else is a checkpoint.
Format format_of(const std::string& path);

using Stream = std::unique_ptr<TensorStream>;

// It keeps its file open, so it may outlive the TensorFile that it came from.
struct LazyTensor {
  std::string name;
  DType dtype = DType::kInvalid;
  Shape shape;
  uint64_t bytes = 0;
  // The parts of a partitioned variable, which are read as one; 0 if stored whole.
  size_t slices = 0;
  // An error for an entry that can be listed but not read. For one that is merely
  // unsupported, such as a pickle, it is Unimplemented and gives only the reason.
  absl::Status readable;

  // For a fixed-size dtype: its row-major, little-endian bytes, from the start.
  std::function<absl::StatusOr<Stream>()> open;
  // For strings and variants.
  std::function<absl::StatusOr<Tensor>()> load;

  uint64_t count() const { return static_cast<uint64_t>(shape.num_elements()); }
  // "float32 [784, 10]".
  std::string type() const;
};

struct TensorFile {
  // For a checkpoint, the prefix that the path led to.
  std::string path;
  // "v2", "v1", "safetensors" or "npz".
  std::string format;
  // Sorted by name.
  std::vector<LazyTensor> tensors;
  // Of a safetensors file.
  std::map<std::string, std::string> metadata;
  std::optional<CheckpointReader> checkpoint;

  // Whether a name matches; see tfckpt/names.h.
  bool has_match(const std::string& pattern) const;
  // `tensor.readable`, worded to stand alone.
  absl::Status check_readable(const LazyTensor& tensor) const;
  // Null unless there is a tensor of exactly this name.
  const LazyTensor* find_exact(const std::string& name) const;
  // For a name that a person typed. NotFound suggests others.
  absl::StatusOr<LazyTensor> find(const std::string& name) const;
};

// Reads only the index or header. DataLoss if that is damaged.
absl::StatusOr<TensorFile> open_tensor_file(
    const std::string& path, const std::shared_ptr<FileSystem>& file_system = posix_file_system());

// The bytes of a fixed-size dtype and shape, if that is valid and they fit in 63 bits.
std::optional<uint64_t> byte_size(uint64_t element_size, const Shape& shape);

// The sum, or the largest number if that overflows.
uint64_t saturating_add(uint64_t a, uint64_t b);
uint64_t total_bytes(const std::vector<LazyTensor>& tensors);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_FILES_TENSOR_FILE_H_
