// Gives a tensor of a bundle in row-major order.
//
// However a tensor is cut, that order passes through each slice from its first byte
// to its last. So every slice has a cursor and a running checksum, and is read once.
// An incremental table may have 130,000 slices, so a read looks only at those that it has
// reached, and takes the ones that lie wholly within it in one transfer.

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "base/crc32c.h"
#include "base/erase.h"
#include "checkpoint/scatter.h"
#include "checkpoint/v2/v2_checkpoint.h"
#include "format/bundle/byte_order.h"
#include "io/chunked_reader.h"
#include "io/chunks.h"
#include "io/read_ahead.h"
#include "tensor/boxes.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

class BundleStream final : public TensorStream, RangeSink {
 public:
  BundleStream(const V2Checkpoint& checkpoint, size_t tensor, const TransferOptions& options)
      : checkpoint_(checkpoint),
        tensor_(tensor),
        options_{options.max_threads, /*direct_io=*/false, nullptr},
        element_(dtype_size(checkpoint.dtype(tensor))),
        whole_(Box::whole(checkpoint.shape(tensor))) {
    const BundleIndex& index = checkpoint.index();
    if (index.slices(tensor).empty()) cursors_.push_back({{whole_, index.placement(tensor)}});
    for (const StoredSlice& slice : index.slices(tensor)) {
      if (slice.placement.size != 0) waiting_.push_back(&slice);
    }
    std::stable_sort(waiting_.begin(), waiting_.end(), [&](const auto* a, const auto* b) {
      return first_element(*a) > first_element(*b);
    });
  }

  absl::Status read(absl::Span<uint8_t> out) override {
    while (!out.empty()) {
      const absl::Span<uint8_t> part = out.subspan(0, kChunkBytes);
      TFCKPT_RETURN_IF_ERROR(begin_slices(part));
      for (Cursor& cursor : cursors_) TFCKPT_RETURN_IF_ERROR(contribute(cursor, part));
      erase_where(cursors_,
                  [](const Cursor& cursor) { return cursor.done == cursor.slice.placement.size; });
      if (checkpoint_.index().big_endian()) swap_bytes(checkpoint_.dtype(tensor_), part);
      position_ += part.size() / element_;
      out.remove_prefix(part.size());
    }
    return absl::OkStatus();
  }

 private:
  struct Cursor {
    StoredSlice slice;
    uint64_t done = 0;
    uint32_t crc = 0;
    std::optional<RangeReader> bytes = std::nullopt;
  };

  // Its position in the whole tensor.
  uint64_t first_element(const StoredSlice& slice) const {
    int64_t position = 0;
    for (size_t axis = 0; axis < whole_.shape.rank(); ++axis)
      position = position * whole_.shape[axis] + slice.box.start[axis];
    return static_cast<uint64_t>(position);
  }

  // Of the slices that start in `out`, reads those that are one run of it, and gives the others
  // cursors.
  absl::Status begin_slices(absl::Span<uint8_t> out) {
    const ShardFiles& shards = checkpoint_.shards();
    std::vector<ReadRange> ranges;
    in_transfer_.clear();
    for (; !waiting_.empty(); waiting_.pop_back()) {
      const StoredSlice& slice = *waiting_.back();
      const Placement& placement = slice.placement;
      const uint64_t at = (first_element(slice) - position_) * element_;
      if (at >= out.size()) break;
      if (placement.size > out.size() - at || !position_as_one_run(slice.box, whole_)) {
        cursors_.push_back({slice});
        continue;
      }
      ranges.push_back(
          {shards.of(placement).file.get(), placement.offset, placement.size, &out[at]});
      in_transfer_.push_back(&placement);
    }
    if (ranges.empty()) return absl::OkStatus();
    Progress unwatched(options_, 0);
    TFCKPT_RETURN_IF_ERROR(read_ranges(absl::MakeSpan(ranges), *this, options_, unwatched));
    for (size_t i = 0; i < ranges.size(); ++i) {
      TFCKPT_RETURN_IF_ERROR(
          shards.check_crc(checkpoint_.name(tensor_), *in_transfer_[i], ranges[i].crc));
    }
    return absl::OkStatus();
  }

  // Every range has a destination.
  absl::Status take(size_t /*range*/, uint64_t /*offset*/, absl::Span<uint8_t> /*bytes*/) override {
    return absl::OkStatus();
  }

  absl::Status explain(size_t range, const absl::Status& cause) override {
    return checkpoint_.shards().explain(checkpoint_.name(tensor_), *in_transfer_[range], cause);
  }

  // Fills in the elements of `out` that one slice holds.
  absl::Status contribute(Cursor& cursor, absl::Span<uint8_t> out) {
    const auto each_run = [&](absl::FunctionRef<void(uint8_t * to, size_t size)> visit) {
      const auto locate = [&](uint64_t in_whole, uint64_t, uint64_t count) {
        visit(out.data() + (in_whole - position_) * element_, count * element_);
        return absl::OkStatus();
      };
      return for_each_run(whole_, cursor.slice.box, locate, position_,
                          position_ + out.size() / element_);
    };
    size_t total = 0;
    absl::Span<uint8_t> last_run;
    TFCKPT_RETURN_IF_ERROR(each_run([&](uint8_t* to, size_t size) {
      total += size;
      last_run = {to, size};
    }));
    if (total == 0) return absl::OkStatus();
    if (total == last_run.size()) return take_next(cursor, last_run);

    TFCKPT_RETURN_IF_ERROR(buffer_.grow_to(total));
    TFCKPT_RETURN_IF_ERROR(take_next(cursor, {buffer_.data(), total}));
    const uint8_t* from = buffer_.data();
    return each_run([&](uint8_t* to, size_t size) {
      std::memcpy(to, from, size);
      from += size;
    });
  }

  absl::Status take_next(Cursor& cursor, absl::Span<uint8_t> out) const {
    const ShardFiles& shards = checkpoint_.shards();
    const Placement& placement = cursor.slice.placement;
    if (!cursor.bytes)
      cursor.bytes.emplace(*shards.of(placement).file, placement.offset, placement.size);
    const absl::Status status = cursor.bytes->read("the file", out);
    if (!status.ok()) return shards.explain(checkpoint_.name(tensor_), placement, status);
    cursor.crc = crc32c_extend(cursor.crc, out.data(), out.size());
    cursor.done += out.size();
    if (cursor.done < placement.size) return absl::OkStatus();
    return shards.check_crc(checkpoint_.name(tensor_), placement, cursor.crc);
  }

  const V2Checkpoint& checkpoint_;
  const size_t tensor_;
  const TransferOptions options_;
  const size_t element_;
  const Box whole_;
  // The slices that have not been reached, with the next one last, and those that have been begun.
  std::vector<const StoredSlice*> waiting_;
  std::vector<Cursor> cursors_;
  std::vector<const Placement*> in_transfer_;
  // In elements.
  uint64_t position_ = 0;
  Buffer buffer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TensorStream>> V2Checkpoint::stream(
    size_t tensor, const TransferOptions& options) const {
  // A tensor with no elements has no last byte to be verified with.
  if (shape(tensor).num_elements() == 0) TFCKPT_RETURN_IF_ERROR(read({{tensor, nullptr}}, options));
  TFCKPT_RETURN_IF_ERROR(check_backed(tensor, std::nullopt));
  return std::make_unique<BundleStream>(*this, tensor, options);
}

}  // namespace tfckpt::internal
