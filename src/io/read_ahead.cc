#include "io/read_ahead.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "base/parallel.h"
#include "io/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Of all the FetchedBytes that exist.
std::atomic<uint64_t> bytes_fetched_ahead{0};

}  // namespace

FetchedBytes::FetchedBytes(uint64_t offset, size_t size) : offset_(offset), size_(size) {
  bytes_fetched_ahead += size_;
}

FetchedBytes::~FetchedBytes() { bytes_fetched_ahead -= size_; }

absl::StatusOr<std::shared_ptr<const FetchedBytes>> FetchedBytes::fetch(PreferredRequests requests,
                                                                        uint64_t offset,
                                                                        uint64_t wanted,
                                                                        Fetch fetch) {
  const int in_flight = std::max(requests.in_flight, 1);
  // Half of a transfer's memory is left for the upload that a copy makes meanwhile, and half of
  // what remains for the next reader.
  const uint64_t allowance = requests.bytes * static_cast<uint64_t>(in_flight) / 2;
  const uint64_t share = (allowance - std::min(allowance, bytes_fetched_ahead.load())) / 2;
  const size_t size = std::min(wanted, std::max<uint64_t>(share, kSmallestDistantRead));
  auto bytes = std::make_shared<FetchedBytes>(offset, size);
  TFCKPT_ASSIGN_OR_RETURN(bytes->buffer_, Buffer::allocate(size));

  const size_t count =
      std::clamp<size_t>(size / kSmallestDistantRead, 1, static_cast<size_t>(in_flight));
  TFCKPT_RETURN_IF_ERROR(parallel_for(count, in_flight, [&](size_t i, int /*worker*/) {
    const size_t start = size * i / count;
    return fetch(offset + start, {bytes->buffer_.data() + start, size * (i + 1) / count - start});
  }));
  return bytes;
}

size_t FetchedBytes::copy(uint64_t offset, absl::Span<uint8_t> out) const {
  const size_t count = std::min<uint64_t>(out.size(), end() - offset);
  std::memcpy(out.data(), buffer_.data() + (offset - offset_), count);
  return count;
}

absl::Status RangeReader::read(std::string_view path, absl::Span<uint8_t> out) {
  const auto fetch = [&](uint64_t offset, absl::Span<uint8_t> bytes) {
    return read_exactly(*file_, path, offset, bytes);
  };
  const PreferredRequests requests = file_->preferred_requests();
  while (!out.empty()) {
    if (!ahead_) {
      if (requests.bytes == 0 || offset_ + kSmallestDistantRead >= end_) {
        return fetch(std::exchange(offset_, offset_ + out.size()), out);
      }
      TFCKPT_ASSIGN_OR_RETURN(ahead_,
                              FetchedBytes::fetch(requests, offset_, end_ - offset_, fetch));
    }
    const size_t count = ahead_->copy(offset_, out);
    offset_ += count;
    out.remove_prefix(count);
    if (offset_ == ahead_->end()) ahead_.reset();
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
