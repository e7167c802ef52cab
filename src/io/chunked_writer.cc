#include "io/chunked_writer.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "absl/cleanup/cleanup.h"
#include "base/crc32c.h"
#include "base/parallel.h"
#include "io/files.h"
#include "os/cache.h"
#include "os/mutex.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// What one span of the file took from the ranges.
struct SpanContents {
  uint64_t bytes = 0;
  // The part of a range that began before the span, if there is one.
  WriteRange* continued = nullptr;
  uint64_t continued_size = 0;
  uint32_t continued_crc = 0;
};

// A short range ends before the processor's own prefetcher has noticed it.
void prefetch_source_bytes(const WriteRange& range) {
  if (range.source == nullptr) return;
  for (size_t at = 0; at < std::min<uint64_t>(range.size, 1024); at += os::kCacheLineBytes) {
    os::prefetch(range.source + at);
  }
}

// Puts the file's bytes from `start` to `end` in `out`. A range that begins there gets
// the checksum of its first part.
absl::Status fill_span(absl::Span<WriteRange> ranges, RangeFiller fill, RangeObserver observe,
                       uint64_t start, uint64_t end, uint8_t* out, SpanContents& contents) {
  WriteRange* range = std::partition_point(ranges.begin(), ranges.end(), [&](const WriteRange& r) {
    return r.offset + r.size <= start;
  });
  uint64_t at = start;
  for (; range != ranges.end() && range->offset < end; ++range) {
    if (ranges.end() - range > 2) prefetch_source_bytes(range[2]);
    if (range->offset > at) std::memset(out + (at - start), 0, range->offset - at);
    at = std::max(at, range->offset);
    const uint64_t stop = std::min(end, range->offset + range->size);
    const bool continues = at != range->offset;
    if (continues) {
      contents.continued = range;
      contents.continued_size = stop - at;
    }
    contents.bytes += stop - at;
    uint32_t& crc = continues ? contents.continued_crc : range->crc;
    const auto index = static_cast<size_t>(range - ranges.begin());
    while (at < stop) {
      const size_t size = range->preferred_bytes > kStepBytes
                              ? stop - at
                              : std::min(stop - at, uint64_t{kStepBytes});
      uint8_t* const to = out + (at - start);
      if (range->source != nullptr) {
        std::memcpy(to, range->source + (at - range->offset), size);
      } else {
        TFCKPT_RETURN_IF_ERROR(fill(index, at - range->offset, {to, size}));
      }
      crc = crc32c_extend(crc, to, size);
      observe(index, at - range->offset, {to, size});
      at += size;
    }
  }
  if (end > at) std::memset(out + (at - start), 0, end - at);
  return absl::OkStatus();
}

// Lets the workers write their chunks one after another, from chunk 0 up.
class WriteTurns {
 public:
  // Waits for the chunks before `chunk`. False if one of them will never be written.
  bool wait_for(size_t chunk) {
    const os::MutexLock lock(mutex_);
    while (next_ != chunk && first_failed_ > chunk) changed_.wait(mutex_);
    return next_ == chunk;
  }

  void end(size_t chunk, bool written) {
    const os::MutexLock lock(mutex_);
    if (written) next_ = chunk + 1;
    if (!written) first_failed_ = std::min(first_failed_, chunk);
    changed_.notify_all();
  }

 private:
  os::Mutex mutex_;
  os::ConditionVariable changed_;
  size_t next_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t first_failed_ ABSL_GUARDED_BY(mutex_) = std::numeric_limits<size_t>::max();
};

}  // namespace

absl::Status ChunkedWriter::append(absl::Span<WriteRange> ranges, uint64_t end, RangeFiller fill,
                                   Progress& progress, RangeObserver observe) {
  for (WriteRange& range : ranges) range.crc = 0;
  if (end - written_ >= kSmallestDirectTransfer)
    return append_chunks(ranges, end, fill, progress, observe);
  const uint64_t start = size();
  unwritten_tail_.resize(end - written_);
  SpanContents contents;
  TFCKPT_RETURN_IF_ERROR(fill_span(ranges, fill, observe, start, end,
                                   unwritten_tail_.data() + (start - written_), contents));
  progress.advance(contents.bytes);
  return absl::OkStatus();
}

absl::StatusOr<uint32_t> ChunkedWriter::append(absl::Span<const uint8_t> bytes,
                                               Progress& progress) {
  WriteRange range{size(), bytes.size(), bytes.data()};
  TFCKPT_RETURN_IF_ERROR(append({&range, 1}, size() + bytes.size(), no_filler, progress));
  return range.crc;
}

// Writes that extend a file take turns; those into reserved space need not.
absl::Status ChunkedWriter::reserve(uint64_t end) {
  if (!can_reserve_ || end <= reserved_) return absl::OkStatus();
  reserved_ = end;
  const absl::Status reserved = file_->reserve(end);
  can_reserve_ = !absl::IsUnimplemented(reserved);
  return can_reserve_ ? reserved : absl::OkStatus();
}

absl::Status ChunkedWriter::append_chunks(absl::Span<WriteRange> ranges, uint64_t end,
                                          RangeFiller fill, Progress& progress,
                                          RangeObserver observe) {
  size_t preferred_bytes = 0;
  for (const WriteRange& range : ranges)
    preferred_bytes = std::max<size_t>(preferred_bytes, range.preferred_bytes);
  const size_t chunk = chunk_bytes(preferred_bytes);
  std::vector<SpanContents> chunks((end - written_ + chunk - 1) / chunk);

  if (chunks.size() > 1) TFCKPT_RETURN_IF_ERROR(reserve(end));

  const int threads = disk_threads(max_threads_, chunk);
  buffers_.resize(static_cast<size_t>(threads));
  const uint64_t last_page = round_down(end, kDirectIoAlignment);
  std::vector<uint8_t> new_tail;
  WriteTurns turns;
  const auto write_chunk = [&](size_t i, int worker) {
    bool written = false;
    absl::Cleanup end_turn = [&] {
      if (in_order_) turns.end(i, written);
    };
    const uint64_t start = written_ + i * chunk;
    const uint64_t stop = std::min(end, start + chunk);
    Buffer& buffer = buffers_[static_cast<size_t>(worker)];
    TFCKPT_RETURN_IF_ERROR(buffer.grow_to(chunk));
    const size_t tail_size = i == 0 ? unwritten_tail_.size() : 0;
    std::copy_n(unwritten_tail_.data(), tail_size, buffer.data());
    TFCKPT_RETURN_IF_ERROR(fill_span(ranges, fill, observe, start + tail_size, stop,
                                     buffer.data() + tail_size, chunks[i]));
    const size_t pages = std::min(stop, last_page) - start;
    if (stop == end) new_tail.assign(buffer.data() + pages, buffer.data() + (stop - start));
    // The chunk that failed reports the error.
    if (in_order_ && !turns.wait_for(i)) return absl::OkStatus();
    TFCKPT_RETURN_IF_ERROR(write_pages(start, {buffer.data(), pages}));
    written = true;
    std::move(end_turn).Invoke();
    progress.advance(chunks[i].bytes);
    return absl::OkStatus();
  };
  TFCKPT_RETURN_IF_ERROR(parallel_for(chunks.size(), threads, write_chunk));

  for (const SpanContents& part : chunks) {
    if (part.continued == nullptr) continue;
    part.continued->crc =
        crc32c_combine(part.continued->crc, part.continued_crc, part.continued_size);
  }
  written_ = last_page;
  unwritten_tail_.assign(new_tail.begin(), new_tail.end());
  return absl::OkStatus();
}

absl::Status ChunkedWriter::write_pages(uint64_t offset, absl::Span<const uint8_t> bytes) {
  while (direct_ && !bytes.empty() && offset % kDirectIoAlignment == 0) {
    const absl::StatusOr<size_t> count = file_->write_direct(offset, bytes);
    if (!count.ok() && !absl::IsUnimplemented(count.status())) return count.status();
    if (count.value_or(0) == 0) {
      direct_ = false;
      break;
    }
    offset += *count;
    bytes.remove_prefix(*count);
  }
  if (bytes.empty()) return absl::OkStatus();
  TFCKPT_RETURN_IF_ERROR(write_fully(*file_, offset, bytes));
  file_->start_writeback(offset, bytes.size());
  return absl::OkStatus();
}

absl::Status ChunkedWriter::finish() {
  TFCKPT_RETURN_IF_ERROR(write_fully(*file_, written_, unwritten_tail_));
  TFCKPT_RETURN_IF_ERROR(file_->sync());
  return file_->close();
}

}  // namespace tfckpt::internal
