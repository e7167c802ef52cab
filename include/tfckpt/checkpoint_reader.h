// Reads any TensorFlow checkpoint: V2 or V1, name-based or object-based. It also reads
// .safetensors and .npz files, and models as Hugging Face's libraries lay them out.

#ifndef TFCKPT_CHECKPOINT_READER_H_
#define TFCKPT_CHECKPOINT_READER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/path.h"
#include "tfckpt/shape.h"
#include "tfckpt/source.h"
#include "tfckpt/tensor.h"
#include "tfckpt/transfer.h"

namespace tfckpt {

namespace internal {
class Checkpoint;
}  // namespace internal

// How a checkpoint is found and read.
struct ReaderOptions {
  // The state file that is consulted when the path is a directory.
  std::string latest_filename = "checkpoint";
  TransferOptions transfer;
  std::shared_ptr<FileSystem> file_system;
};

// What the index says of one tensor.
struct StoredTensor {
  std::string name;
  DType dtype = DType::kInvalid;
  Shape shape;
  // What its elements take in the files.
  uint64_t bytes = 0;
  // The parts of a partitioned variable; empty if it is stored whole.
  std::vector<Box> slices;
};

// Gives one tensor's row-major bytes in order, in bounded memory. One thread at
// a time. It may outlive its reader.
class TFCKPT_API TensorStream {
 public:
  virtual ~TensorStream() = default;

  // Fills `out`, a whole number of elements, with the next bytes; OutOfRange if
  // fewer are left. Damage may show only in the call that takes the last byte,
  // so trust nothing until that one has returned OK.
  virtual absl::Status read(absl::Span<uint8_t> out) = 0;
};

// An open checkpoint. Its files are opened at once, so it keeps giving the same values after they
// are pruned or replaced. In a bucket it gives Aborted then, and must be opened again. Thread-safe;
// copies are cheap.
//
// A name that is not there as typed is tried without a trailing ":0", then with
// "/.ATTRIBUTES/VARIABLE_VALUE" added, then in the object graph if there is one.
//
// Every read verifies checksums, which every format but safetensors has. It returns NotFound, with
// the near matches, for a name that is not there; DataLoss if the bytes are missing or damaged; and
// Unimplemented for a dtype from a later TensorFlow. Other tensors stay readable, and a bad data
// file does not stop open().
class TFCKPT_API CheckpointReader {
 public:
  // `path` is a prefix, any one of its files, a training directory (for its
  // latest checkpoint), a state file, a SavedModel directory, a file whose name
  // ends in ".safetensors" or ".npz", the ".index.json" of a sharded model, or a model's
  // folder. A folder that holds a run as well stands for the run.
  //
  // In a model's folder it takes "model", then "diffusion_pytorch_model", then "adapter_model",
  // then the only model there. In the Hub's cache it takes the revision in "refs/main", or the only
  // one. Pickles such as "pytorch_model.bin" are never loaded.
  //
  // NotFound lists what is there instead. DataLoss says what a file that is no
  // index really is. Aborted means that the checkpoint was pruned or replaced
  // while it was being opened: try again. If the shards need more descriptors than the
  // process's soft limit leaves, that is raised toward the hard one.
  static absl::StatusOr<CheckpointReader> open(PathView path, const ReaderOptions& options = {});

  // The prefix that the path led to.
  const std::string& prefix() const;

  // 2 for a tensor bundle, 1 for the older format, 0 for safetensors and .npz.
  int format_version() const;

  // The `global_step` tensor (int32 or int64), else the number that ends the
  // prefix, unless that is an object-based checkpoint's save counter.
  absl::StatusOr<std::optional<int64_t>> step() const;

  // What was stored as SaverOptions::metadata or WriterOptions::metadata, or in the header of a
  // safetensors file. Empty if there is none.
  absl::StatusOr<std::map<std::string, std::string>> metadata() const;

  // What the index says. These read no tensor.
  bool has_tensor(std::string_view name) const;
  absl::StatusOr<StoredTensor> describe(std::string_view name) const;
  // Sorted by name.
  std::vector<StoredTensor> tensors() const;
  std::map<std::string, Shape> get_variable_to_shape_map() const;
  std::map<std::string, DType> get_variable_to_dtype_map() const;
  // One line per tensor, as TensorFlow prints it: `w (DT_FLOAT) [2,3]`.
  std::string debug_string() const;

  // The whole tensor, or a box of it. A checksum covers a whole slice, so a box reads all of each
  // slice that it touches, and no other.
  absl::StatusOr<Tensor> get_tensor(std::string_view name) const;
  absl::StatusOr<Tensor> get_tensor(std::string_view name, const Box& box) const;

  // Reads into your memory, with no second copy. InvalidArgument, with nothing
  // touched, unless dtype and size agree; after another error `out` is undefined.
  template <typename T>
  absl::Status read_into(std::string_view name, absl::Span<T> out) const {
    static_assert(kDTypeOf<T> != DType::kInvalid, "T has no dtype; see DTypeOf");
    return read_elements(name, kDTypeOf<T>, out.data(), out.size());
  }
  // The same for the tensor, or the box of it, that `view` names.
  absl::Status read_into(const TensorView& view) const;

  // For a tensor of a fixed-size dtype.
  absl::StatusOr<std::unique_ptr<TensorStream>> open_stream(std::string_view name) const;

  // Checks a tensor's checksums, in bounded memory.
  absl::Status verify(std::string_view name) const;

  // The tensor as a view of the mapped file, with no copy. It may outlive the reader and the
  // checkpoint. Its checksum is verified on first use only, so a later change to the file shows
  // through unnoticed, and truncation or a disk error raises SIGBUS.
  //
  // Where the file's bytes cannot serve, it gives a copy, as get_tensor() does: for
  // strings, slices, V1, .npz and big-endian files, a file system that cannot map,
  // and an offset that does not suit the elements. A Saver gives no tensor of
  // 4 KiB or more such an offset.
  absl::StatusOr<Tensor> map_tensor(std::string_view name) const;

 private:
  friend class internal::Checkpoint;

  CheckpointReader(std::shared_ptr<const internal::Checkpoint> checkpoint,
                   TransferOptions transfer);
  absl::Status read_elements(std::string_view name, DType dtype, void* out, size_t count) const;

  std::shared_ptr<const internal::Checkpoint> checkpoint_;
  TransferOptions transfer_;
};

// As in tf.train: the names and shapes, sorted by name, and one tensor.
TFCKPT_API absl::StatusOr<std::vector<std::pair<std::string, Shape>>> list_variables(PathView path);
TFCKPT_API absl::StatusOr<Tensor> load_variable(PathView path, std::string_view name);

}  // namespace tfckpt

#endif  // TFCKPT_CHECKPOINT_READER_H_
