#include "format/byte_stream.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "format/wire.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status fetch_nothing(uint64_t /*offset*/, absl::Span<uint8_t> /*out*/) {
  return absl::InternalError("a stream over memory has nothing to fetch");
}

}  // namespace

ByteStream::ByteStream(std::string_view bytes)
    : size_(bytes.size()), fetch_(fetch_nothing), fetched_(bytes.size()), window_(bytes) {}

absl::StatusOr<std::string_view> ByteStream::peek(size_t wanted) {
  if (window_.size() >= wanted || fetched_ == size_) return window_;
  if (buffer_.empty()) buffer_.resize(std::min<uint64_t>(kBufferBytes, remaining()));
  const size_t kept = window_.size();
  if (kept > 0) std::memmove(buffer_.data(), window_.data(), kept);
  window_ = {buffer_.data(), kept};
  const size_t count = std::min<uint64_t>(buffer_.size() - kept, size_ - fetched_);
  TFCKPT_RETURN_IF_ERROR(fetch_(fetched_, {reinterpret_cast<uint8_t*>(&buffer_[kept]), count}));
  fetched_ += count;
  window_ = {buffer_.data(), kept + count};
  return window_;
}

absl::StatusOr<uint64_t> ByteStream::read_varint() {
  if (window_.size() < wire::kMaxVarintBytes) {
    TFCKPT_RETURN_IF_ERROR(peek(wire::kMaxVarintBytes).status());
  }
  uint64_t value = 0;
  if (wire::take_varint(window_, value)) return value;
  return absl::DataLossError(cat("the number at byte ", position(), " is malformed"));
}

absl::Status ByteStream::read(char* out, size_t count) {
  TFCKPT_RETURN_IF_ERROR(check_remaining(count));
  // What would fill the buffer goes straight to its place.
  const size_t direct = count >= window_.size() + kBufferBytes ? count - window_.size() : 0;
  TFCKPT_RETURN_IF_ERROR(pass(count - direct, [&](std::string_view piece) {
    out = std::copy(piece.begin(), piece.end(), out);
  }));
  if (direct == 0) return absl::OkStatus();
  TFCKPT_RETURN_IF_ERROR(fetch_(fetched_, {reinterpret_cast<uint8_t*>(out), direct}));
  fetched_ += direct;
  return absl::OkStatus();
}

absl::Status ByteStream::pass(uint64_t count, absl::FunctionRef<void(std::string_view)> take) {
  TFCKPT_RETURN_IF_ERROR(check_remaining(count));
  while (count > 0) {
    if (window_.empty()) TFCKPT_RETURN_IF_ERROR(peek(1).status());
    const std::string_view piece = window_.substr(0, count);
    take(piece);
    consume(piece.size());
    count -= piece.size();
  }
  return absl::OkStatus();
}

absl::Status ByteStream::skip(uint64_t count) {
  return pass(count, [](std::string_view /*piece*/) {});
}

absl::Status ByteStream::check_remaining(uint64_t count) const {
  if (count <= remaining()) return absl::OkStatus();
  return absl::DataLossError(
      cat(count, " bytes should follow byte ", position(), ", but only ", remaining(), " do"));
}

}  // namespace tfckpt::internal
