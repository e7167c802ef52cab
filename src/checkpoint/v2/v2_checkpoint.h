// A checkpoint in TensorFlow's present format, the tensor bundle: an index, and the
// data files that it points into.

#ifndef TFCKPT_CHECKPOINT_V2_V2_CHECKPOINT_H_
#define TFCKPT_CHECKPOINT_V2_V2_CHECKPOINT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "checkpoint/file_mappings.h"
#include "checkpoint/v2/shard_files.h"
#include "format/bundle/bundle_index.h"
#include "os/mutex.h"

namespace tfckpt::internal {

class V2Checkpoint final : public Checkpoint {
 public:
  // As open_checkpoint, but NotFound whenever there is no index.
  static absl::StatusOr<std::shared_ptr<const V2Checkpoint>> open(FileSystem& fs,
                                                                  const std::string& prefix);

  V2Checkpoint(std::string prefix, uint64_t index_size, BundleIndex index, ShardFiles shards);

  const BundleIndex& index() const { return index_; }
  const ShardFiles& shards() const { return shards_; }

  const std::string& prefix() const override { return prefix_; }
  int format_version() const override { return 2; }
  const IndexNotes& notes() const override { return index_.notes(); }
  size_t tensor_count() const override { return index_.tensor_count(); }
  std::string_view name(size_t tensor) const override { return index_.name(tensor); }
  DType dtype(size_t tensor) const override { return index_.dtype(tensor); }
  Shape shape(size_t tensor) const override { return index_.shape(tensor); }
  StoredTensor describe(size_t tensor) const override;
  std::vector<StoredFile> files() const override;
  absl::Status check_backed(size_t tensor, const std::optional<Box>& box) const override;
  bool holds_plainly(size_t tensor, DType dtype, const Shape& shape) const override;
  absl::StatusOr<Tensor> map(size_t tensor, const TransferOptions& options) const override;

  // In v2_read.cc and v2_stream.cc.
  absl::Status read(absl::Span<const ReadTarget> targets,
                    const TransferOptions& options) const override;
  absl::StatusOr<std::unique_ptr<TensorStream>> stream(
      size_t tensor, const TransferOptions& options) const override;

 private:
  const std::string prefix_;
  const uint64_t index_size_;
  const BundleIndex index_;
  const ShardFiles shards_;

  mutable FileMappings mappings_;
  mutable os::Mutex map_mutex_;
  mutable std::set<size_t> verified_for_mapping_ ABSL_GUARDED_BY(map_mutex_);
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_V2_V2_CHECKPOINT_H_
