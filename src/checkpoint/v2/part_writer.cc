#include "checkpoint/v2/part_writer.h"

#include <algorithm>
#include <atomic>
#include <deque>

#include "base/buffer.h"
#include "base/crc32c.h"
#include "base/text.h"
#include "checkpoint/v2/copier_bytes.h"
#include "format/bundle/string_coding.h"
#include "io/files.h"
#include "tensor/nan_scan.h"
#include "tensor/strided_copy.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// String tensors are encoded in advance, up to this much at a time, so that they do
// not break the parallel transfer of the tensors around them.
constexpr uint64_t kMostEncodedBytes = uint64_t{4} << 20;
// Bounds the memory for a transfer's list of ranges.
constexpr size_t kMostTensorsInBatch = size_t{1} << 17;

absl::Span<const std::string> strings_in(const TensorView& view) {
  return {static_cast<const std::string*>(view.data), element_count(view)};
}

absl::Status check_file_can_end_at(uint64_t end, const TensorView& last) {
  if (end >> 62 == 0) return absl::OkStatus();
  return absl::ResourceExhaustedError(cat("no file is large enough for ", quote(last.name)));
}

}  // namespace

absl::Status check_alignment(size_t alignment) {
  if (alignment >= 1 && alignment <= size_t{1} << 30) return absl::OkStatus();
  return absl::InvalidArgumentError(cat("the alignment is ", alignment, ", not from 1 to 1 GiB"));
}

uint64_t stored_size(const TensorView& view) {
  return holds_strings(view.dtype) ? encoded_strings_size(view.dtype, strings_in(view))
                                   : byte_size(view);
}

// Consecutive tensors that go to the file in one transfer.
class PartWriter::Batch {
 public:
  struct Encoded {
    std::string bytes;
    uint32_t masked_crc = 0;
  };

  // Side by side, and with the last pieces of the part.
  absl::Span<const ViewRef> views;
  std::vector<WriteRange> ranges;
  // Of the string tensors among them, in order.
  std::deque<Encoded> encoded;
  uint64_t encoded_bytes = 0;
  uint64_t end = 0;

  absl::Status push(const TensorView& view, uint64_t size, size_t alignment) {
    WriteRange range{end, size, nullptr, preferred_call_bytes(view)};
    if (holds_strings(view.dtype)) {
      Encoded& strings = encoded.emplace_back();
      TFCKPT_ASSIGN_OR_RETURN(strings.masked_crc,
                              encode_strings(view.dtype, strings_in(view), [&](auto bytes) {
                                strings.bytes += bytes;
                                return absl::OkStatus();
                              }));
      range.source = bytes_of(strings.bytes).data();
      range.size = strings.bytes.size();
      encoded_bytes += range.size;
    } else if (!view.copier) {
      range.source = static_cast<const uint8_t*>(view.data);
    }
    end = round_up(end + range.size, alignment);
    TFCKPT_RETURN_IF_ERROR(check_file_can_end_at(end, view));
    ranges.push_back(range);
    return absl::OkStatus();
  }
};

PartWriter::~PartWriter() {
  shard_.reset();
  // Under a final name there may be another save's file, which has kept this one's out.
  for (const std::string& path : part_.shards) {
    if (!temporary_stem(path).empty()) remove_quietly(fs_, path);
  }
}

absl::Status PartWriter::ensure_shard() {
  if (shard_) return absl::OkStatus();
  std::string path = options_.data_file(shard_count());
  TFCKPT_ASSIGN_OR_RETURN(auto file, fs_.create(path));
  part_.shards.push_back(std::move(path));
  shard_.emplace(std::move(file), options_.transfer);
  return absl::OkStatus();
}

// A file that is written in order may be an upload, which sizes its parts before the first write.
absl::Status PartWriter::announce_size(absl::Span<const ViewRef> views) {
  if (!shard_->writes_in_order()) return absl::OkStatus();
  uint64_t end = shard_->size();
  TensorView scratch;
  for (const ViewRef& ref : views) {
    const TensorView& view = ref.get(scratch);
    end = round_up(end + stored_size(view), options_.alignment);
    TFCKPT_RETURN_IF_ERROR(check_file_can_end_at(end, view));
  }
  return shard_->reserve(std::max(end, options_.expected_bytes));
}

// The blocks in which to write a tensor. None if it goes from front to back, like most.
std::optional<BlockGrid> PartWriter::disk_blocks(const TensorView& view) const {
  const StridedCopier* const copier = StridedCopier::of(view);
  return copier && !shard_->writes_in_order() ? copier->disk_blocks() : std::nullopt;
}

absl::Status PartWriter::add(absl::Span<const ViewRef> views, Progress& progress) {
  TFCKPT_RETURN_IF_ERROR(ensure_shard());
  TFCKPT_RETURN_IF_ERROR(announce_size(views));
  if (views.size() > part_.pieces.size()) {
    reserve_on_huge_pages(part_.pieces, part_.pieces.size() + views.size());
  }
  TensorView scratch;
  while (!views.empty()) {
    Batch batch;
    batch.end = shard_->size();
    batch.views = views.subspan(0, kMostTensorsInBatch);
    reserve_on_huge_pages(batch.ranges, batch.views.size());
    for (const ViewRef& ref : batch.views) {
      ViewRef::prefetch_after(batch.views, batch.ranges.size());
      const TensorView& view = ref.get(scratch);
      const uint64_t size = stored_size(view);
      if (holds_strings(view.dtype) && batch.encoded_bytes + size > kMostEncodedBytes) break;
      if (disk_blocks(view)) break;
      TFCKPT_RETURN_IF_ERROR(batch.push(view, size, options_.alignment));
      record(view, batch.ranges.back().offset, batch.ranges.back().size, 0);
    }
    batch.views = views.first(batch.ranges.size());
    TFCKPT_RETURN_IF_ERROR(batch.views.empty() ? add_alone(views.front().get(scratch), progress)
                                               : write_batch(batch, progress));
    views.remove_prefix(std::max<size_t>(batch.views.size(), 1));
  }
  return absl::OkStatus();
}

// Also completes the batch's pieces, which were recorded with no checksums.
absl::Status PartWriter::write_batch(Batch& batch, Progress& progress) {
  const absl::Span<Piece> pieces = absl::MakeSpan(part_.pieces).last(batch.views.size());
  CopierBytes copiers;
  const auto fill = [&](size_t i, uint64_t offset, absl::Span<uint8_t> out) {
    return copiers.read(*batch.views[i].view(), offset, out);
  };
  NanScan nan(batch.views.size());
  const auto look = [&](size_t i, uint64_t offset, absl::Span<const uint8_t> bytes) {
    if (options_.find_nan) nan.look(i, pieces[i].dtype, offset, bytes);
  };
  TFCKPT_RETURN_IF_ERROR(
      shard_->append(absl::MakeSpan(batch.ranges), batch.end, fill, progress, look));
  auto encoded = batch.encoded.begin();
  for (size_t i = 0; i < pieces.size(); ++i) {
    pieces[i].masked_crc =
        holds_strings(pieces[i].dtype) ? (encoded++)->masked_crc : mask_crc(batch.ranges[i].crc);
    pieces[i].holds_nan = nan.found(i);
  }
  return absl::OkStatus();
}

// A very wide column-major tensor, or long strings.
absl::Status PartWriter::add_alone(const TensorView& view, Progress& progress) {
  const uint64_t offset = shard_->size();
  if (const std::optional<BlockGrid> grid = disk_blocks(view)) {
    std::atomic<bool> nan{false};
    const auto fill = [&](const Block& block, uint8_t* out, size_t pitch) {
      StridedCopier::of(view)->read_block(block, out, pitch);
      for (size_t row = 0; options_.find_nan && row < block.rows; ++row) {
        if (elements_hold_nan(view.dtype, {out + row * pitch, block.width})) nan = true;
      }
    };
    TFCKPT_ASSIGN_OR_RETURN(const uint32_t crc, shard_->append_rows(*grid, fill, progress));
    TFCKPT_RETURN_IF_ERROR(end_sequential(view, offset, mask_crc(crc), progress));
    part_.pieces.back().holds_nan = nan;
    return absl::OkStatus();
  }
  TFCKPT_ASSIGN_OR_RETURN(const uint32_t masked_crc,
                          encode_strings(view.dtype, strings_in(view), [&](std::string_view bytes) {
                            return shard_->append(bytes_of(bytes), progress).status();
                          }));
  return end_sequential(view, offset, masked_crc, progress);
}

absl::Status PartWriter::add_streamed(
    const TensorView& header, const std::function<absl::Status(absl::Span<uint8_t>)>& produce,
    Progress& progress) {
  TFCKPT_RETURN_IF_ERROR(ensure_shard());
  TFCKPT_RETURN_IF_ERROR(announce_size({ViewRef(header)}));
  const uint64_t offset = shard_->size();
  uint64_t left = byte_size(header);
  TFCKPT_ASSIGN_OR_RETURN(const Buffer buffer,
                          Buffer::allocate(std::min<uint64_t>(left, 3 * kChunkBytes)));
  uint32_t crc = 0;
  while (left > 0) {
    const absl::Span<uint8_t> bytes(buffer.data(), std::min<uint64_t>(left, buffer.size()));
    TFCKPT_RETURN_IF_ERROR(produce(bytes));
    TFCKPT_ASSIGN_OR_RETURN(const uint32_t next, shard_->append(bytes, progress));
    crc = crc32c_combine(crc, next, bytes.size());
    left -= bytes.size();
  }
  return end_sequential(header, offset, mask_crc(crc), progress);
}

// Records the tensor that now ends the file, and pads it.
absl::Status PartWriter::end_sequential(const TensorView& view, uint64_t offset,
                                        uint32_t masked_crc, Progress& progress) {
  record(view, offset, shard_->size() - offset, masked_crc);
  Batch padding;
  padding.end = round_up(shard_->size(), options_.alignment);
  return write_batch(padding, progress);
}

void PartWriter::record(const TensorView& view, uint64_t offset, uint64_t size,
                        uint32_t masked_crc) {
  const int shard = static_cast<int>(part_.shards.size()) - 1;
  part_.pieces.push_back(
      {view.name, view.dtype, view.shape, view.box, shard, offset, size, masked_crc});
  part_.bytes += size;
  part_.bytes_written += size;
}

absl::Status PartWriter::end_shard() {
  if (!shard_) return absl::OkStatus();
  absl::Status status = shard_->finish();
  shard_.reset();
  return status;
}

absl::StatusOr<Part> PartWriter::finish() {
  if (part_.shards.empty()) TFCKPT_RETURN_IF_ERROR(ensure_shard());
  TFCKPT_RETURN_IF_ERROR(end_shard());
  return std::exchange(part_, Part());
}

}  // namespace tfckpt::internal
