#include "io/chunked_reader.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <numeric>
#include <vector>

#include "base/buffer.h"
#include "base/crc32c.h"
#include "base/parallel.h"
#include "io/files.h"
#include "os/cache.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Reading a gap this long costs about as much as another request.
constexpr uint64_t kLongestGap = uint64_t{16} << 10;
constexpr uint64_t kLongestDistantGap = uint64_t{512} << 10;
// From this size on, a request of its own is cheaper than a copy.
constexpr uint64_t kSmallestOwnRequest = uint64_t{16} << 10;

// A span of one file, and the ranges in it: order[first] to order[last]. The first
// may have begun in an earlier chunk, and the last may go on in a later one.
struct ReadChunk {
  uint64_t start = 0;
  uint64_t end = 0;
  size_t first = 0;
  size_t last = 0;
  // The checksum of this chunk's part of the first range, if that range began in an earlier chunk.
  uint32_t continued_crc = 0;
};

// The bytes of a file that a worker's buffer holds.
struct ReadWindow {
  uint64_t start = 0;
  uint64_t end = 0;

  bool holds(uint64_t offset, uint64_t size) const {
    return offset >= start && offset + size <= end;
  }
};

// Fetches the start of a short range's destination. Such a range ends before the processor's own
// prefetcher has noticed it.
void prefetch_start(const ReadRange& range) {
  if (range.destination == nullptr || range.size >= kSmallestOwnRequest) return;
  for (size_t at = 0; at < std::min<uint64_t>(range.size, 1024); at += os::kCacheLineBytes) {
    os::prefetch_to_write(range.destination + at);
  }
}

// Whether a read from the file's `offset` straight into `out` would be slow.
// The kernel copies with a string instruction, which some processors run at a third of its speed
// when the target is just past the source within a page. That is the usual case: malloc gives a
// large block 16 bytes into a page. A detour through the worker's buffer costs far less.
bool copies_slowly(uint64_t offset, const uint8_t* out) {
  const uint64_t ahead = (reinterpret_cast<uintptr_t>(out) - offset) % kDirectIoAlignment;
  return ahead > 0 && ahead < 64;
}

class ChunkedRead {
 public:
  ChunkedRead(absl::Span<ReadRange> ranges, RangeSink& sink, const TransferOptions& options,
              Progress& progress)
      : ranges_(ranges), sink_(sink), options_(options), progress_(progress) {}

  absl::Status run() {
    plan();
    cached_ = sample_cache();
    const bool all_cached = cached_ == Cached::kAll;
    direct_ = options_.direct_io && !all_cached;
    int threads = 1;
    if (distant_.bytes != 0) {
      threads = options_.max_threads > 0 ? std::min(options_.max_threads, distant_.in_flight)
                                         : distant_.in_flight;
    } else if (chunks_.size() > 1) {
      threads = all_cached ? compute_threads(options_.max_threads)
                           : disk_threads(options_.max_threads, chunk_bytes_);
    }
    std::vector<Buffer> buffers(static_cast<size_t>(threads));
    TFCKPT_RETURN_IF_ERROR(parallel_for(chunks_.size(), threads, [&](size_t i, int worker) {
      return read_chunk(chunks_[i], buffers[static_cast<size_t>(worker)]);
    }));
    for (const ReadChunk& chunk : chunks_) {
      ReadRange& range = first_range(chunk);
      if (range.offset == chunk.start) continue;
      const uint64_t size = std::min(chunk.end, range.offset + range.size) - chunk.start;
      range.crc = crc32c_combine(range.crc, chunk.continued_crc, size);
    }
    return absl::OkStatus();
  }

 private:
  enum class Cached { kNone, kSome, kAll };

  ReadRange& first_range(const ReadChunk& chunk) const { return ranges_[order_[chunk.first]]; }

  void plan() {
    size_t preferred_bytes = 0;
    uint64_t total = 0;
    order_.reserve(ranges_.size());
    for (size_t i = 0; i < ranges_.size(); ++i) {
      ranges_[i].crc = 0;
      preferred_bytes = std::max<size_t>(preferred_bytes, ranges_[i].preferred_bytes);
      if (ranges_[i].size != 0) order_.push_back(i);
      total += ranges_[i].size;
    }
    chunk_bytes_ = chunk_bytes(preferred_bytes);
    if (!order_.empty()) distant_ = ranges_[order_[0]].file->preferred_requests();
    if (distant_.bytes != 0) {
      distant_.in_flight = std::max(distant_.in_flight, 1);
      // A transfer that is too short for every connection to get a full request is shared out.
      const uint64_t share =
          std::max(total / static_cast<uint64_t>(distant_.in_flight), kLongestDistantGap);
      chunk_bytes_ = round_up(std::min<uint64_t>(share, distant_.bytes), kStepBytes);
    }
    const uint64_t longest_gap = distant_.bytes != 0 ? kLongestDistantGap : kLongestGap;
    const auto earlier = [&](size_t a, size_t b) {
      if (ranges_[a].file != ranges_[b].file) return std::less()(ranges_[a].file, ranges_[b].file);
      return ranges_[a].offset < ranges_[b].offset;
    };
    if (!std::is_sorted(order_.begin(), order_.end(), earlier)) {
      std::sort(order_.begin(), order_.end(), earlier);
    }

    for (size_t i = 0; i < order_.size(); ++i) {
      const ReadRange& range = ranges_[order_[i]];
      const uint64_t range_end = range.offset + range.size;
      for (uint64_t start = range.offset; start < range_end; start = chunks_.back().end) {
        uint64_t end = std::min(range_end, start + chunk_bytes_);
        ReadChunk* const previous = chunks_.empty() ? nullptr : &chunks_.back();
        const bool follows = previous != nullptr && first_range(*previous).file == range.file &&
                             start >= previous->end && start - previous->end <= longest_gap;
        const uint64_t limit = follows ? previous->start + chunk_bytes_ : 0;
        // Whole steps fill the chunk before, since short requests leave a disk idle.
        if (end > limit && start + kStepBytes <= limit && range.preferred_bytes == 0 &&
            distant_.bytes == 0) {
          end = start + round_down(limit - start, kStepBytes);
        }
        if (follows && end <= limit) {
          previous->end = end;
          previous->last = i;
        } else {
          chunks_.push_back({start, end, i, i});
        }
      }
    }
  }

  bool is_cached(const ReadChunk& chunk) const {
    return first_range(chunk).file->is_cached(chunk.start, chunk.end - chunk.start);
  }

  // How much seems to be in the page cache. Asking about every chunk costs several percent, so that
  // is left for when the samples differ.
  Cached sample_cache() const {
    constexpr size_t kSamples = 16;
    if (chunks_.size() == 1 && chunks_[0].end - chunks_[0].start < kSmallestDirectTransfer) {
      return Cached::kAll;
    }
    bool all = true;
    bool any = false;
    for (size_t i = 0; i < chunks_.size(); i += chunks_.size() / kSamples + 1) {
      const bool cached = is_cached(chunks_[i]);
      all = all && cached;
      any = any || cached;
    }
    if (all) return Cached::kAll;
    return any ? Cached::kSome : Cached::kNone;
  }

  absl::Status read_chunk(ReadChunk& chunk, Buffer& buffer) {
    ReadWindow window;
    if (distant_.bytes != 0) {
      ReadRange& range = first_range(chunk);
      const size_t size = chunk.end - chunk.start;
      if (chunk.first == chunk.last && range.destination != nullptr) {
        uint8_t* const out = range.destination + (chunk.start - range.offset);
        TFCKPT_RETURN_IF_ERROR(load(order_[chunk.first], chunk.start, {out, size}));
        (chunk.start == range.offset ? range.crc : chunk.continued_crc) =
            crc32c_extend(0, out, size);
        progress_.advance(size);
        return absl::OkStatus();
      }
      TFCKPT_RETURN_IF_ERROR(buffer.grow_to(chunk_bytes_));
      TFCKPT_RETURN_IF_ERROR(load(order_[chunk.first], chunk.start, {buffer.data(), size}));
      window = {chunk.start, chunk.end};
    } else if (direct_ && (cached_ == Cached::kNone || !is_cached(chunk))) {
      const absl::Status status = load_directly(chunk, buffer, window);
      if (!status.ok()) return sink_.explain(order_[chunk.first], status);
    }
    uint64_t bytes = 0;
    for (size_t i = chunk.first; i <= chunk.last; ++i) {
      if (i < chunk.last) prefetch_start(ranges_[order_[i + 1]]);
      ReadRange& range = ranges_[order_[i]];
      const uint64_t start = std::max(chunk.start, range.offset);
      const uint64_t end = std::min(chunk.end, range.offset + range.size);
      const uint64_t step = round_up(std::max<size_t>(range.preferred_bytes, 1), kStepBytes);
      uint32_t& crc = start == range.offset ? range.crc : chunk.continued_crc;
      for (uint64_t at = start; at < end; at += step) {
        TFCKPT_RETURN_IF_ERROR(
            read_step(chunk, order_[i], at, std::min(step, end - at), buffer, window, crc));
      }
      bytes += end - start;
    }
    progress_.advance(bytes);
    return absl::OkStatus();
  }

  // Whatever this leaves out of the window is read in the ordinary way.
  absl::Status load_directly(const ReadChunk& chunk, Buffer& buffer, ReadWindow& window) {
    if (!buffer.grow_to(chunk_bytes_ + kDirectIoAlignment).ok()) return absl::OkStatus();
    window.start = window.end = round_down(chunk.start, kDirectIoAlignment);
    const size_t wanted = chunk.end - window.start;
    const absl::StatusOr<size_t> count =
        read_directly(*first_range(chunk).file, window.start,
                      {buffer.data(), round_up(wanted, kDirectIoAlignment)}, wanted);
    if (!count.ok() && !absl::IsUnimplemented(count.status())) return count.status();
    if (!count.ok()) direct_ = false;
    window.end += count.value_or(0);
    return absl::OkStatus();
  }

  absl::Status read_step(const ReadChunk& chunk, size_t index, uint64_t at, size_t size,
                         Buffer& buffer, ReadWindow& window, uint32_t& crc) {
    const ReadRange& range = ranges_[index];
    uint8_t* const out = range.destination ? range.destination + (at - range.offset) : nullptr;
    if (!window.holds(at, size)) {
      if (out != nullptr &&
          (size >= kSmallestOwnRequest ? !copies_slowly(at, out) : at + size == chunk.end)) {
        TFCKPT_RETURN_IF_ERROR(load(index, at, {out, size}));
        if (range.wants_crc) crc = crc32c_extend(crc, out, size);
        return absl::OkStatus();
      }
      window = {at, std::min(chunk.end, at + std::max(size, kStepBytes))};
      TFCKPT_RETURN_IF_ERROR(buffer.grow_to(window.end - at));
      TFCKPT_RETURN_IF_ERROR(load(index, at, {buffer.data(), window.end - at}));
    }
    uint8_t* const bytes = buffer.data() + (at - window.start);
    if (range.wants_crc) crc = crc32c_extend(crc, bytes, size);
    if (out == nullptr) return sink_.take(index, at - range.offset, {bytes, size});
    streaming_copy(out, bytes, size);
    return absl::OkStatus();
  }

  absl::Status load(size_t index, uint64_t at, absl::Span<uint8_t> out) {
    absl::Status status = read_exactly(*ranges_[index].file, "the file", at, out);
    return status.ok() ? status : sink_.explain(index, status);
  }

  const absl::Span<ReadRange> ranges_;
  RangeSink& sink_;
  const TransferOptions& options_;
  Progress& progress_;
  size_t chunk_bytes_ = 0;
  // Set if the files are far away. Each chunk is then one request.
  PreferredRequests distant_;
  // The ranges that are not empty, by file and offset.
  std::vector<size_t> order_;
  std::vector<ReadChunk> chunks_;
  Cached cached_ = Cached::kAll;
  std::atomic<bool> direct_{false};
};

}  // namespace

absl::Status read_ranges(absl::Span<ReadRange> ranges, RangeSink& sink,
                         const TransferOptions& options, Progress& progress) {
  return ChunkedRead(ranges, sink, options, progress).run();
}

}  // namespace tfckpt::internal
