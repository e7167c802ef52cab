#include "checkpoint/incremental/tracked_tensor.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "base/crc32c.h"
#include "base/text.h"
#include "checkpoint/v2/copier_bytes.h"
#include "format/bundle/string_coding.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Reads some spans of a view as if they were one.
class GatheringCopier final : public Copier {
 public:
  GatheringCopier(TensorView source, std::vector<ByteSpan> spans)
      : source_(std::move(source)), spans_(std::move(spans)) {
    for (const ByteSpan& span : spans_) ends_.push_back(size() + span.size());
  }

  uint64_t size() const { return ends_.empty() ? 0 : ends_.back(); }

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    auto i =
        static_cast<size_t>(std::upper_bound(ends_.begin(), ends_.end(), offset) - ends_.begin());
    for (; !out.empty(); ++i) {
      const uint64_t left = ends_[i] - offset;
      const absl::Span<uint8_t> part = out.subspan(0, left);
      const uint64_t from = spans_[i].end - left;
      if (source_.copier) {
        TFCKPT_RETURN_IF_ERROR(source_.copier->read(from, part));
      } else {
        std::memcpy(part.data(), static_cast<const uint8_t*>(source_.data) + from, part.size());
      }
      offset += part.size();
      out.remove_prefix(part.size());
    }
    return absl::OkStatus();
  }

  absl::Status write(uint64_t /*offset*/, absl::Span<const uint8_t> /*in*/) override {
    return absl::InternalError("the changed rows of a variable cannot be written");
  }

  size_t preferred_bytes() const override { return preferred_call_bytes(source_); }

 private:
  const TensorView source_;
  const std::vector<ByteSpan> spans_;
  // Where each span ends in what is read.
  std::vector<uint64_t> ends_;
};

// Points the view at its strings as a data file holds them, and gives their masked checksum.
absl::StatusOr<uint32_t> view_as_stored(TensorView& view) {
  const absl::Span<const std::string> strings(static_cast<const std::string*>(view.data),
                                              element_count(view));
  const auto bytes = std::make_shared<std::string>();
  bytes->reserve(encoded_strings_size(view.dtype, strings));
  absl::StatusOr<uint32_t> masked_crc = encode_strings(view.dtype, strings, [&](auto next) {
    bytes->append(next);
    return absl::OkStatus();
  });
  view.dtype = DType::kUInt8;
  view.shape = {bytes->size()};
  view.box.reset();
  view.data = bytes->data();
  view.keep_alive = bytes;
  return masked_crc;
}

}  // namespace

absl::StatusOr<TrackedTensor> TrackedTensor::of(TensorView& view) {
  Piece whole{view.name, view.dtype, view.shape, view.box};
  const bool strings = holds_strings(view.dtype);
  if (strings) {
    TFCKPT_ASSIGN_OR_RETURN(whole.masked_crc, view_as_stored(view));
  }
  whole.size = byte_size(view);
  StoredTable stored(view.dtype, strings ? whole.size : unit_of(view));
  return TrackedTensor{&view, std::move(whole), std::move(stored), {}};
}

std::string TrackedTensor::key() const {
  return cat(dtype_name(whole.dtype), whole.box ? whole.box->start.to_string() : "", " ",
             whole.name);
}

void TrackedTensor::narrow_view() const {
  if (plan.kept.empty()) return;
  const auto gathered = std::make_shared<GatheringCopier>(*view, plan.fresh);
  view->shape = {gathered->size() / dtype_size(view->dtype)};
  view->box.reset();
  view->data = nullptr;
  view->copier = gathered;
}

void TrackedTensor::append_pieces(std::vector<Piece>& pieces) const {
  Piece piece = whole;
  const bool sliced = stored.extents.size() > 1;
  if (sliced && !piece.box) piece.box.emplace(Box::whole(whole.shape));
  const int64_t first_row = sliced ? piece.box->start[0] : 0;
  const uint64_t row_bytes = sliced ? whole.size / static_cast<uint64_t>(piece.box->shape[0]) : 0;
  for (const Extent& extent : stored.extents) {
    if (sliced) {
      piece.box->start[0] = first_row + static_cast<int64_t>(extent.start / row_bytes);
      piece.box->shape[0] = static_cast<int64_t>(extent.size() / row_bytes);
    }
    piece.shard = static_cast<int>(extent.file);
    piece.offset = extent.offset;
    piece.size = extent.size();
    pieces.push_back(piece);
  }
}

void TrackedTensor::complete_pieces(bool find_nan, absl::Span<Piece> pieces) const {
  for (size_t i = 0; i < pieces.size() && !holds_strings(whole.dtype); ++i) {
    const Extent& extent = stored.extents[i];
    pieces[i].masked_crc = mask_crc(extent.crc ? *extent.crc : stored.crc_of(extent));
  }
  pieces.back().holds_nan = find_nan && stored.holds_nan();
}

}  // namespace tfckpt::internal
