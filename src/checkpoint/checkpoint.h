// An open checkpoint of any format: what every read goes through.

#ifndef TFCKPT_CHECKPOINT_CHECKPOINT_H_
#define TFCKPT_CHECKPOINT_CHECKPOINT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "checkpoint/object_lookup.h"
#include "format/bundle/index_notes.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/file_system.h"
#include "tfckpt/source.h"
#include "tfckpt/transfer.h"

namespace tfckpt::internal {

// One tensor to read. The caller has checked that the view's dtype and shape are
// the tensor's; its box, if any, selects a part. With neither a view nor memory it is only
// verified.
struct ReadTarget {
  size_t tensor = 0;
  const TensorView* view = nullptr;
  // In place of a view, where the whole tensor goes. Only if Checkpoint::holds_plainly() it.
  void* memory = nullptr;
};

struct StoredFile {
  std::string path;
  uint64_t size = 0;
};

// Thread-safe. Tensors are numbered in the order of their names; slices are not tensors.
class Checkpoint {
 public:
  static const Checkpoint& of(const CheckpointReader& reader) { return *reader.checkpoint_; }
  // FailedPrecondition if `reader` was moved from, and so has no checkpoint.
  static absl::Status check_open(const CheckpointReader& reader) {
    if (reader.checkpoint_) return absl::OkStatus();
    return absl::FailedPreconditionError("this reader was moved from");
  }

  virtual ~Checkpoint() = default;

  virtual const std::string& prefix() const = 0;
  // TensorFlow's 1 or 2; 0 for a format that is not TensorFlow's.
  virtual int format_version() const = 0;
  // "v1", "v2", "safetensors" or "npz".
  virtual std::string format_name() const;
  // See CheckpointReader::metadata().
  virtual std::map<std::string, std::string> metadata() const { return notes().metadata; }
  // Empty for every format but V2.
  virtual const IndexNotes& notes() const { return no_notes_; }

  virtual size_t tensor_count() const = 0;
  virtual std::string_view name(size_t tensor) const = 0;
  virtual DType dtype(size_t tensor) const = 0;
  virtual Shape shape(size_t tensor) const = 0;
  virtual StoredTensor describe(size_t tensor) const = 0;
  // An error for a tensor that can be listed but not read. For one that is merely unsupported,
  // such as a pickle, it is Unimplemented and gives only the reason.
  virtual absl::Status readable(size_t tensor) const;
  // readable(), with the tensor and the file named in every error.
  absl::Status check_readable(size_t tensor) const;

  // The files that were found, the index first.
  virtual std::vector<StoredFile> files() const = 0;

  // OK if the files are long enough to hold the tensor (or the box of it), so that
  // it is safe to allocate. DataLoss if not, or the error that a shard gave at opening.
  virtual absl::Status check_backed(size_t tensor, const std::optional<Box>& box) const = 0;

  // Whether the tensor has this dtype and shape, and read() can put it in a ReadTarget's `memory`.
  virtual bool holds_plainly(size_t /*tensor*/, DType /*dtype*/, const Shape& /*shape*/) const {
    return false;
  }

  // Reads and verifies, in parallel and in bounded memory. Stops at the first failure.
  virtual absl::Status read(absl::Span<const ReadTarget> targets,
                            const TransferOptions& options) const = 0;

  // The bytes of a tensor of a fixed-size dtype, valid while this checkpoint lives. The
  // caller asks only for whole elements that exist.
  virtual absl::StatusOr<std::unique_ptr<TensorStream>> stream(
      size_t tensor, const TransferOptions& options) const = 0;

  // See CheckpointReader::map_tensor(). By default a copy.
  virtual absl::StatusOr<Tensor> map(size_t tensor, const TransferOptions& options) const;

  // check_backed() for every tensor.
  absl::Status check_complete() const;

  std::optional<size_t> find_exact(std::string_view name) const;

  // By the rules of CheckpointReader.
  std::optional<size_t> find(std::string_view name) const;

  // Not OK if find() needed the object graph and could not read it. A name that it did
  // not find may then be there all the same.
  absl::Status lookup_failure() const { return objects_.failure(); }

  // A few names that `name` may have been meant as, the likeliest first. Each call
  // passes over all the names once.
  std::vector<std::string> near_matches(std::string_view name) const;

  absl::StatusOr<Tensor> read_tensor(size_t tensor, const std::optional<Box>& box,
                                     const TransferOptions& options) const;

  bool is_object_based() const;

  // The tensor of a variable that is_step_name().
  std::optional<size_t> find_step() const;

  // See CheckpointReader::step().
  absl::StatusOr<std::optional<int64_t>> step() const;

 private:
  const IndexNotes no_notes_{};
  ObjectLookup objects_;
  mutable std::atomic<size_t> next_guess_{0};
};

// Whether an error proves that a checkpoint is broken. Any other may pass, and says nothing of it.
inline bool is_damage(const absl::Status& status) {
  return absl::IsDataLoss(status) || absl::IsNotFound(status);
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_CHECKPOINT_H_
