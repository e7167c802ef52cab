// Reads a range of bytes from front to back through a small buffer.

#ifndef TFCKPT_FORMAT_BYTE_STREAM_H_
#define TFCKPT_FORMAT_BYTE_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tfckpt::internal {

// Each byte is fetched once, and in order. Reading past the end is DataLoss.
class ByteStream {
 public:
  using Fetch = absl::FunctionRef<absl::Status(uint64_t offset, absl::Span<uint8_t> out)>;

  static constexpr size_t kBufferBytes = size_t{256} << 10;

  // `fetch` must outlive the stream.
  ByteStream(uint64_t size, Fetch fetch) : size_(size), fetch_(fetch) {}
  // Over bytes that are in memory, and outlive the stream.
  explicit ByteStream(std::string_view bytes);

  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;

  uint64_t position() const { return fetched_ - window_.size(); }
  uint64_t remaining() const { return size_ - position(); }

  // The next bytes, without taking them: at least `wanted` (up to kBufferBytes) unless
  // fewer remain. They last until the next call but consume().
  absl::StatusOr<std::string_view> peek(size_t wanted);
  // Takes some of the bytes that peek() gave.
  void consume(size_t count) { window_.remove_prefix(count); }

  absl::StatusOr<uint64_t> read_varint();
  absl::Status read(char* out, size_t count);
  // Passes the next `count` bytes to `take` in pieces.
  absl::Status pass(uint64_t count, absl::FunctionRef<void(std::string_view)> take);
  absl::Status skip(uint64_t count);

  // OK if `count` more bytes are there.
  absl::Status check_remaining(uint64_t count) const;

 private:
  uint64_t size_;
  Fetch fetch_;
  uint64_t fetched_ = 0;
  std::string buffer_;
  // Fetched, and not yet taken.
  std::string_view window_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_BYTE_STREAM_H_
