#include "checkpoint/incremental/row_writer.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "checkpoint/v2/copier_bytes.h"
#include "io/chunked_writer.h"
#include "os/mutex.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

struct FreshSpan : ByteSpan {
  TrackedTensor* tensor = nullptr;
  // Where it starts in the narrowed view.
  uint64_t in_view = 0;
  Extent* extent = nullptr;
};

// A file's chunks end anywhere, but a hash is of a whole block. So a block that is cut is copied
// for whoever comes first, and kept for the other. Thread-safe.
class BlockRecorder {
 public:
  // Fills `out` from `at` in the tensor.
  absl::Status fill(const FreshSpan& span, uint64_t at, absl::Span<uint8_t> out) {
    const StoredTable& stored = span.tensor->stored;
    const uint64_t end = at + out.size();
    const uint64_t first = std::min(stored.block_ceiling(at), end);
    const uint64_t last = end == span.end ? end : std::max(stored.block_floor(end), first);
    if (at < first) TFCKPT_RETURN_IF_ERROR(fill_cut(span, at, out.first(first - at)));
    if (first < last)
      TFCKPT_RETURN_IF_ERROR(copy(span, first, out.subspan(first - at, last - first)));
    return last < end ? fill_cut(span, last, out.subspan(last - at)) : absl::OkStatus();
  }

 private:
  struct CutBlock {
    std::vector<uint8_t> bytes;
    size_t taken = 0;
  };

  static absl::Status copy(const FreshSpan& span, uint64_t at, absl::Span<uint8_t> blocks) {
    TFCKPT_RETURN_IF_ERROR(
        load_from_view(*span.tensor->view, span.in_view + (at - span.start), blocks));
    span.tensor->stored.record(at, blocks);
    return absl::OkStatus();
  }

  // `out` is a part of one block.
  absl::Status fill_cut(const FreshSpan& span, uint64_t at, absl::Span<uint8_t> out) {
    const StoredTable& stored = span.tensor->stored;
    const uint64_t start = stored.block_floor(at);
    const os::MutexLock lock(mutex_);
    CutBlock& cut = cut_[{&span, start}];
    if (cut.taken == 0) {
      cut.bytes.resize(std::min(stored.block_end(start), span.end) - start);
      TFCKPT_RETURN_IF_ERROR(copy(span, start, absl::MakeSpan(cut.bytes)));
    }
    std::copy_n(cut.bytes.data() + (at - start), out.size(), out.data());
    cut.taken += out.size();
    if (cut.taken == cut.bytes.size()) cut_.erase({&span, start});
    return absl::OkStatus();
  }

  os::Mutex mutex_;
  std::map<std::pair<const FreshSpan*, uint64_t>, CutBlock> cut_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void place_fresh_rows(absl::Span<TrackedTensor* const> tensors, uint32_t file, size_t alignment) {
  uint64_t end = 0;
  for (TrackedTensor* tensor : tensors) {
    std::vector<Extent>& extents = tensor->stored.extents;
    const auto kept = static_cast<ptrdiff_t>(extents.size());
    for (const ByteSpan& span : tensor->plan.fresh) {
      extents.push_back({span, end, file, std::nullopt});
      end += span.size();
    }
    end = round_up(end, alignment);
    std::inplace_merge(extents.begin(), extents.begin() + kept, extents.end(),
                       [](const Extent& a, const Extent& b) { return a.start < b.start; });
  }
}

absl::Status write_fresh_rows(FileSystem& fs, absl::Span<TrackedTensor* const> tensors,
                              uint32_t file, const std::string& path, const PartOptions& options,
                              Progress& progress) {
  std::vector<FreshSpan> spans;
  std::vector<WriteRange> ranges;
  for (TrackedTensor* tensor : tensors) {
    uint64_t in_view = 0;
    for (Extent& extent : tensor->stored.extents) {
      if (extent.file != file) continue;
      spans.push_back({{extent.start, extent.end}, tensor, in_view, &extent});
      ranges.push_back(
          {extent.offset, extent.size(), nullptr, preferred_call_bytes(*tensor->view)});
      in_view += extent.size();
    }
  }
  const uint64_t end = round_up(ranges.back().offset + ranges.back().size, options.alignment);

  TFCKPT_ASSIGN_OR_RETURN(auto created, fs.create(path));
  ChunkedWriter writer(std::move(created), options.transfer);
  BlockRecorder recorder;
  const auto fill = [&](size_t i, uint64_t offset, absl::Span<uint8_t> out) {
    return recorder.fill(spans[i], spans[i].start + offset, out);
  };
  TFCKPT_RETURN_IF_ERROR(writer.append(absl::MakeSpan(ranges), end, fill, progress));
  for (size_t i = 0; i < spans.size(); ++i) spans[i].extent->crc = ranges[i].crc;
  return writer.finish();
}

}  // namespace tfckpt::internal
