// What the formats that are not TensorFlow's share: each is one file, with a list of its tensors
// and every tensor stored whole. A run never holds one as a checkpoint.

#ifndef TFCKPT_CHECKPOINT_SINGLE_FILE_H_
#define TFCKPT_CHECKPOINT_SINGLE_FILE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "io/chunks.h"

namespace tfckpt::internal {

enum class Format { kCheckpoint, kSafetensors, kNpz };

// By the extension, in either case. Anything else is one of TensorFlow's checkpoints.
Format format_of(std::string_view path);

// DataLoss, naming the file.
absl::Status file_is_damaged(std::string_view path, std::string_view cause);
// The same for a file that does not start as `kind` does. It says what the file is instead,
// where that shows, and otherwise gives `cause`.
absl::Status file_is_not(const ReadableFile& file, std::string_view path, std::string_view kind,
                         std::string_view cause);
// ResourceExhausted, naming the file.
absl::Status file_over_limit(std::string_view path, std::string_view what, uint64_t bytes,
                             uint64_t limit);

class SingleFileCheckpoint : public Checkpoint {
 public:
  const std::string& prefix() const final { return path_; }
  int format_version() const final { return 0; }

  size_t tensor_count() const final { return entries_.size(); }
  std::string_view name(size_t tensor) const final { return entries_[tensor].stored.name; }
  DType dtype(size_t tensor) const final { return entries_[tensor].stored.dtype; }
  Shape shape(size_t tensor) const final { return entries_[tensor].stored.shape; }
  StoredTensor describe(size_t tensor) const final { return entries_[tensor].stored; }
  absl::Status readable(size_t tensor) const final { return entries_[tensor].readable; }
  std::vector<StoredFile> files() const final { return {{path_, file_->info().size}}; }

  // Opening has checked every size against the file's.
  absl::Status check_backed(size_t tensor, const std::optional<Box>& /*box*/) const override {
    return check_readable(tensor);
  }

 protected:
  struct Entry {
    StoredTensor stored;
    absl::Status readable;
    // Where the elements start in the file.
    uint64_t offset = 0;
    // The entry's number in the format's own list.
    size_t number = 0;
  };

  // Sees the bytes of the target with this index, `offset` bytes into its tensor. It is called
  // from any thread, several at once, and for each byte once.
  using Observer = std::function<void(size_t target, uint64_t offset, absl::Span<const uint8_t>)>;

  SingleFileCheckpoint(std::string path, std::unique_ptr<ReadableFile> file)
      : path_(std::move(path)), file_(std::move(file)) {}

  const ReadableFile& file() const { return *file_; }
  const Entry& entry(size_t tensor) const { return entries_[tensor]; }

  // Numbers the tensors by name. DataLoss if two have the same.
  absl::Status set_entries(std::vector<Entry> entries);

  // The bytes of the targets' tensors, or the error of the first that is not backed.
  absl::StatusOr<uint64_t> bytes_to_read(absl::Span<const ReadTarget> targets) const;

  // Reads, in parallel, tensors that lie in the file as row-major, little-endian bytes.
  // `observe` may be null.
  absl::Status read_raw(absl::Span<const ReadTarget> targets, const Observer& observe,
                        const TransferOptions& options, Progress& progress) const;

 private:
  const std::string path_;
  const std::unique_ptr<ReadableFile> file_;
  std::vector<Entry> entries_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_SINGLE_FILE_H_
