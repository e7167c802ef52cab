// Keeps many requests in flight for a caller that reads a distant file from front to back.

#ifndef TFCKPT_IO_READ_AHEAD_H_
#define TFCKPT_IO_READ_AHEAD_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/buffer.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// Shorter reads are not worth a request of their own.
inline constexpr size_t kSmallestDistantRead = size_t{512} << 10;

// Bytes of a distant file that were fetched before they were asked for. However many files are
// being read, these share one allowance of memory, and get shorter as it runs out.
class FetchedBytes {
 public:
  using Fetch = absl::FunctionRef<absl::Status(uint64_t offset, absl::Span<uint8_t> out)>;

  // Takes from `offset` on at most `wanted` bytes, and at least one, by several calls at once.
  static absl::StatusOr<std::shared_ptr<const FetchedBytes>> fetch(PreferredRequests requests,
                                                                   uint64_t offset, uint64_t wanted,
                                                                   Fetch fetch);
  FetchedBytes(uint64_t offset, size_t size);
  FetchedBytes(const FetchedBytes&) = delete;
  FetchedBytes& operator=(const FetchedBytes&) = delete;
  ~FetchedBytes();

  size_t size() const { return size_; }
  uint64_t end() const { return offset_ + size_; }
  bool holds(uint64_t offset) const { return offset >= offset_ && offset < end(); }
  // Copies as many as it has from an offset that it holds, and gives how many.
  size_t copy(uint64_t offset, absl::Span<uint8_t> out) const;

 private:
  const uint64_t offset_;
  const size_t size_;
  Buffer buffer_;
};

// Reads one range of a file in order, and fetches nothing outside it. For a file on a disk it adds
// nothing to read_exactly(). `file` must outlive it.
class RangeReader {
 public:
  RangeReader(const ReadableFile& file, uint64_t offset, uint64_t size)
      : file_(&file), offset_(offset), end_(offset + size) {}

  // Fills `out` with the next bytes. `path` is for messages.
  absl::Status read(std::string_view path, absl::Span<uint8_t> out);

 private:
  const ReadableFile* file_;
  uint64_t offset_;
  uint64_t end_;
  std::shared_ptr<const FetchedBytes> ahead_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_READ_AHEAD_H_
