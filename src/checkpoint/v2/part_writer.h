// Lays tensors out in data files, one file after another.

#ifndef TFCKPT_CHECKPOINT_V2_PART_WRITER_H_
#define TFCKPT_CHECKPOINT_V2_PART_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "checkpoint/v2/part.h"
#include "io/chunked_writer.h"
#include "tensor/view_ref.h"

namespace tfckpt::internal {

// InvalidArgument unless tensors can be aligned so.
absl::Status check_alignment(size_t alignment);

// The bytes that a view takes in a data file.
uint64_t stored_size(const TensorView& view);

// Until finish() has succeeded, destroying it removes its temporary files. After an error it can
// only be destroyed. Views have passed check_view().
class PartWriter {
 public:
  PartWriter(FileSystem& fs, PartOptions options) : fs_(fs), options_(std::move(options)) {}
  PartWriter(const PartWriter&) = delete;
  PartWriter& operator=(const PartWriter&) = delete;
  ~PartWriter();

  // How many data files it has begun.
  size_t shard_count() const { return part_.shards.size(); }

  // The size of the data file that is open; 0 if none is.
  uint64_t shard_size() const { return shard_ ? shard_->size() : 0; }

  // Both append to the open data file, or else start one.
  absl::Status add(absl::Span<const ViewRef> views, Progress& progress);
  absl::Status add_streamed(const TensorView& header,
                            const std::function<absl::Status(absl::Span<uint8_t>)>& produce,
                            Progress& progress);

  // Syncs and closes the open data file, if there is one.
  absl::Status end_shard();

  // Takes over finished data files. Call it before anything else.
  void start_with(Part finished) { part_ = std::move(finished); }

  // The part has at least one data file.
  absl::StatusOr<Part> finish();

 private:
  class Batch;

  absl::Status ensure_shard();
  absl::Status announce_size(absl::Span<const ViewRef> views);
  std::optional<BlockGrid> disk_blocks(const TensorView& view) const;
  absl::Status write_batch(Batch& batch, Progress& progress);
  absl::Status add_alone(const TensorView& view, Progress& progress);
  absl::Status end_sequential(const TensorView& view, uint64_t offset, uint32_t masked_crc,
                              Progress& progress);
  void record(const TensorView& view, uint64_t offset, uint64_t size, uint32_t masked_crc);

  FileSystem& fs_;
  const PartOptions options_;
  Part part_;
  std::optional<ChunkedWriter> shard_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_V2_PART_WRITER_H_
