// Writes one checkpoint, tensor by tensor, with no state file or retention.

#ifndef TFCKPT_CHECKPOINT_WRITER_H_
#define TFCKPT_CHECKPOINT_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/path.h"
#include "tfckpt/tensor.h"
#include "tfckpt/transfer.h"
#include "tfckpt/variables.h"

namespace tfckpt {

// How a CheckpointWriter lays out its checkpoint.
struct WriterOptions {
  // Replace, atomically, a checkpoint that has this prefix. Otherwise AlreadyExists. A `.meta`
  // beside it stays. A writer knows nothing of runs: it replaces a checkpoint that is pinned, or
  // whose prefix a Saver has locked, like any other.
  bool overwrite = false;
  // Every tensor starts at a multiple of this.
  size_t alignment = 1;
  // Start another data file rather than pass this size; 0 for one file. A tensor
  // is never split.
  uint64_t max_shard_bytes = 0;
  TransferOptions transfer;
  std::shared_ptr<FileSystem> file_system;
  // Roughly how many bytes will be added in all, or 0 if unknown. An upload to a bucket has at most
  // 10,000 parts, whose size is chosen by this. Without it a data file there may take about 80 GB.
  uint64_t expected_bytes = 0;
  // As SaverOptions::metadata.
  std::map<std::string, std::string> metadata = {};
};

// Tensors are stored in the order added; with the default options the files equal TensorFlow's for
// that order. Nothing appears until finish(). A writer that fails or is destroyed before then
// leaves nothing, and a killed process leaves files with ".tfckpt-tmp-" in their names. After one
// error every call returns that error. Not thread-safe.
class TFCKPT_API CheckpointWriter {
 public:
  // Creates the prefix's directory.
  static absl::StatusOr<CheckpointWriter> open(PathView prefix, const WriterOptions& options = {});

  CheckpointWriter(CheckpointWriter&& other) noexcept;
  CheckpointWriter& operator=(CheckpointWriter&& other) noexcept;
  ~CheckpointWriter();

  // Each has finished with its argument when it returns, and reports its own progress. For a
  // partitioned tensor, add a view with a `box` for each slice.
  absl::Status add(std::string_view name, const Tensor& tensor);
  absl::Status add(const TensorView& view);
  absl::Status add(const Variables& variables);

  // Adds a tensor of a fixed-size dtype in bounded memory. `produce` is called on
  // this thread to fill one buffer after another, each a whole number of elements.
  absl::Status add_streamed(std::string_view name, DType dtype, const Shape& shape,
                            const std::function<absl::Status(absl::Span<uint8_t> out)>& produce);

  // On return the checkpoint survives a power cut.
  absl::Status finish();

 private:
  class Impl;
  explicit CheckpointWriter(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace tfckpt

#endif  // TFCKPT_CHECKPOINT_WRITER_H_
