#include "checkpoint/incremental/changed_rows.h"

#include <algorithm>

#include "base/buffer.h"
#include "base/parallel.h"
#include "io/chunks.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Whole blocks of one tensor, and the units in them that have changed.
struct RowScan {
  size_t tensor = 0;
  ByteSpan span;
  std::vector<ByteSpan> changed;
};

absl::Status run_scan(const TrackedTensor& tensor, RowScan& scan, Buffer& buffer) {
  const TensorView& view = *tensor.view;
  const uint8_t* bytes = nullptr;
  if (view.copier) {
    TFCKPT_RETURN_IF_ERROR(buffer.grow_to(scan.span.size()));
    TFCKPT_RETURN_IF_ERROR(
        load_from_view(view, scan.span.start, {buffer.data(), scan.span.size()}));
    bytes = buffer.data();
  } else {
    bytes = static_cast<const uint8_t*>(view.data) + scan.span.start;
  }
  tensor.stored.compare(scan.span.start, {bytes, scan.span.size()}, scan.changed);
  return absl::OkStatus();
}

// Takes a block from each of many equal stretches below `end`, at places that follow no period.
absl::StatusOr<bool> all_samples_changed(const TrackedTensor& tensor, uint64_t end) {
  constexpr uint64_t kSamples = 64;
  const uint64_t stretch = end / kSamples;
  if (stretch < 2 * kLongestBlock) return false;
  Buffer buffer;
  for (uint64_t i = 0; i < kSamples; ++i) {
    const uint64_t place = i * stretch + (i * 0x9E3779B97F4A7C15 >> 16) % stretch;
    const uint64_t start = tensor.stored.block_floor(place);
    RowScan scan{0, {start, std::min(tensor.stored.block_end(start), end)}, {}};
    TFCKPT_RETURN_IF_ERROR(run_scan(tensor, scan, buffer));
    if (scan.changed.empty()) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<std::vector<std::vector<ByteSpan>>> find_changed_rows(
    absl::Span<const TrackedTensor> tensors, int max_threads) {
  std::vector<std::vector<ByteSpan>> changed(tensors.size());
  std::vector<RowScan> scans;
  uint64_t total = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const StoredTable& stored = tensors[i].stored;
    if (stored.extents.empty()) continue;
    // A short last unit that has grown since is read whole, and so differs.
    const uint64_t stored_end = round_up(stored.extents.back().end, stored.unit());
    const uint64_t end = std::min(stored_end, tensors[i].whole.size);
    TFCKPT_ASSIGN_OR_RETURN(const bool throughout, all_samples_changed(tensors[i], end));
    if (throughout) changed[i] = {{0, stored_end}};
    for (uint64_t at = 0; !throughout && at < end; at = scans.back().span.end) {
      scans.push_back({i, {at, std::min(stored.block_floor(at + kChunkBytes), end)}, {}});
      total += scans.back().span.size();
    }
  }

  const int threads = total > kChunkBytes ? compute_threads(max_threads) : 1;
  std::vector<Buffer> buffers(static_cast<size_t>(threads));
  TFCKPT_RETURN_IF_ERROR(parallel_for(scans.size(), threads, [&](size_t i, int worker) {
    return run_scan(tensors[scans[i].tensor], scans[i], buffers[static_cast<size_t>(worker)]);
  }));
  for (const RowScan& scan : scans) {
    for (const ByteSpan& span : scan.changed) append_span(changed[scan.tensor], span);
  }
  return changed;
}

}  // namespace tfckpt::internal
