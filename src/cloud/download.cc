#include "cloud/download.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace tfckpt::cloud {
namespace {

struct Extent {
  uint64_t body_offset = 0;
  uint64_t object_size = 0;
};

// From "Content-Range: bytes 10-19/100" or, for a whole object, from Content-Length.
std::optional<Extent> extent_of(const HttpResponse& reply) {
  const std::string range = header_of(reply.headers, "content-range");
  const std::vector<std::string> words = absl::StrSplit(range, absl::ByAnyChar(" -/"));
  Extent extent;
  const bool known =
      range.empty()
          ? reply.status == 200 &&
                absl::SimpleAtoi(header_of(reply.headers, "content-length"), &extent.object_size)
          : words.size() >= 4 && absl::SimpleAtoi(words[1], &extent.body_offset) &&
                absl::SimpleAtoi(words.back(), &extent.object_size);
  return known ? std::optional(extent) : std::nullopt;
}

}  // namespace

std::string Download::range() const {
  // Servers read the numbers as signed.
  constexpr uint64_t kLongest = std::numeric_limits<int64_t>::max() / 2;
  return internal::cat("bytes=", offset_, "-",
                       offset_ + std::clamp<uint64_t>(most_, 1, kLongest) - 1);
}

bool Download::receive(const HttpResponse& reply, std::string_view piece) {
  if (seen_ == 0) {
    const std::optional<Extent> extent = extent_of(reply);
    if (!extent || extent->body_offset > offset_) return false;
    body_offset_ = extent->body_offset;
  }
  const uint64_t position = body_offset_ + seen_;
  seen_ += piece.size();
  if (position < offset_) piece.remove_prefix(std::min<uint64_t>(offset_ - position, piece.size()));
  const std::string_view wanted = piece.substr(0, most_ - received_);
  if (!wanted.empty()) sink_(received_, wanted);
  received_ += wanted.size();
  // Stopping closes the connection, so it is not done for the one byte that range() may add.
  return body_offset_ + seen_ <= offset_ + received_ + 1;
}

absl::StatusOr<uint64_t> Download::finish(const HttpResponse& reply) const {
  const std::optional<Extent> extent = extent_of(reply);
  if (!extent) return absl::UnavailableError("the reply does not say how large the object is");
  const uint64_t size = extent->object_size;
  const uint64_t expected = std::min<uint64_t>(most_, size - std::min(size, offset_));
  if (received_ != expected) {
    return absl::UnavailableError(
        internal::cat("the reply held ", received_, " of the ", expected, " bytes asked for"));
  }
  return size;
}

}  // namespace tfckpt::cloud
