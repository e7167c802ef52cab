#include "checkpoint/incremental/stored_table.h"

#include <iterator>

#include "base/crc32c.h"
#include "io/chunks.h"
#include "os/cache.h"
#include "tensor/nan_scan.h"
#include "tensor/views.h"

namespace tfckpt::internal {
namespace {

// The 21 bytes that are kept for a block are 2% of this.
constexpr uint64_t kShortestUnit = 1024;
// How far ahead of the hash to fetch. The processor's own prefetcher stops at each page.
constexpr size_t kFetchAhead = 8192;

// As resize(), but with little room to spare.
template <typename T>
void resize_closely(std::vector<T>& list, size_t count) {
  if (count > list.capacity()) list.reserve(count + (list.empty() ? 0 : count / 8));
  list.resize(count);
  if (count < list.capacity() / 4 * 3) list.shrink_to_fit();
}

}  // namespace

// As of TensorFlow 2.19, which refuses other dtypes, and aborts on more axes.
bool tensorflow_joins(DType dtype, size_t rank) {
  static constexpr DType kJoined[] = {
      DType::kFloat32,    DType::kFloat64, DType::kBFloat16, DType::kComplex64,
      DType::kComplex128, DType::kInt8,    DType::kInt16,    DType::kInt32,
      DType::kInt64,      DType::kUInt8,   DType::kBool,     DType::kQInt8,
      DType::kQUInt8,     DType::kQInt32,  DType::kInt4,     DType::kUInt4};
  return rank >= 1 && rank <= 8 &&
         std::find(std::begin(kJoined), std::end(kJoined), dtype) != std::end(kJoined);
}

uint64_t unit_of(const TensorView& view) {
  if (!view.incremental || !tensorflow_joins(view.dtype, view.shape.rank())) return byte_size(view);
  return round_up(kShortestUnit, byte_size(view) / static_cast<uint64_t>(view.held_shape()[0]));
}

void append_span(std::vector<ByteSpan>& spans, const ByteSpan& span) {
  if (spans.empty() || spans.back().end < span.start) {
    spans.push_back(span);
  } else {
    spans.back().end = std::max(spans.back().end, span.end);
  }
}

StoredTable::StoredTable(DType dtype, uint64_t unit)
    : dtype_(dtype), unit_(unit), blocks_per_unit_((unit + kLongestBlock - 1) / kLongestBlock) {}

// Calls visit(block, its distance from `start`, its size).
template <typename Visit>
void StoredTable::for_each_block(uint64_t start, uint64_t size, const Visit& visit) const {
  uint64_t in_unit = start % unit_;
  size_t block = start / unit_ * blocks_per_unit_ + in_unit / kLongestBlock;
  for (uint64_t done = 0; done < size; ++block) {
    const uint64_t length = std::min({kLongestBlock, unit_ - in_unit, size - done});
    visit(block, done, length);
    done += length;
    in_unit = in_unit + length == unit_ ? 0 : in_unit + length;
  }
}

void StoredTable::resize(uint64_t bytes) {
  const size_t blocks = (bytes + unit_ - 1) / unit_ * blocks_per_unit_;
  resize_closely(hashes_, blocks);
  resize_closely(crcs_, blocks);
  resize_closely(nans_, blocks);
  constexpr size_t kShiftEntries = 4 * 256;
  if (blocks < 4 * kShiftEntries || !shift_.empty()) return;
  const CrcShift shift(std::min(unit_, kLongestBlock));
  shift_.resize(kShiftEntries);
  for (uint32_t i = 0; i < kShiftEntries; ++i) shift_[i] = shift(i % 256 << i / 256 * 8);
}

void StoredTable::record(uint64_t start, absl::Span<const uint8_t> bytes) {
  const bool any_nan = elements_hold_nan(dtype_, bytes);
  for_each_block(start, bytes.size(), [&](size_t block, uint64_t at, uint64_t size) {
    hashes_[block] = os::hash128(bytes.data() + at, size);
    crcs_[block] = crc32c_extend(0, bytes.data() + at, size);
    nans_[block] = any_nan && elements_hold_nan(dtype_, bytes.subspan(at, size)) ? 1 : 0;
  });
}

void StoredTable::compare(uint64_t start, absl::Span<const uint8_t> bytes,
                          std::vector<ByteSpan>& changed) const {
  for_each_block(start, bytes.size(), [&](size_t block, uint64_t at, uint64_t size) {
    const uint64_t fetch_end = std::min<uint64_t>(at + kFetchAhead + size, bytes.size());
    for (uint64_t line = at + kFetchAhead; line < fetch_end; line += os::kCacheLineBytes)
      os::prefetch(bytes.data() + line);
    if (hashes_[block] == os::hash128(bytes.data() + at, size)) return;
    const uint64_t unit_start = round_down(start + at, unit_);
    append_span(changed, {unit_start, unit_start + unit_});
  });
}

uint32_t StoredTable::crc_of(const ByteSpan& span) const {
  const uint64_t whole_block = shift_.empty() ? 0 : std::min(unit_, kLongestBlock);
  uint32_t crc = 0;
  for_each_block(span.start, span.size(), [&](size_t block, uint64_t /*at*/, uint64_t size) {
    crc = size != whole_block
              ? crc32c_combine(crc, crcs_[block], size)
              : shift_[crc & 255] ^ shift_[256 + (crc >> 8 & 255)] ^
                    shift_[512 + (crc >> 16 & 255)] ^ shift_[768 + (crc >> 24)] ^ crcs_[block];
  });
  return crc;
}

}  // namespace tfckpt::internal
