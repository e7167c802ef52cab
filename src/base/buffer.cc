#include "base/buffer.h"

#include <cstring>

#include "base/text.h"
#include "os/cache.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<Buffer> Buffer::allocate(size_t size) {
  Buffer buffer;
  if (size == 0) return buffer;
  buffer.pages_ = {os::allocate_pages(size), FreePages{size}};
  if (!buffer.pages_) {
    return absl::ResourceExhaustedError(cat("cannot allocate ", size, " bytes of memory"));
  }
  return buffer;
}

absl::Status Buffer::grow_to(size_t size) {
  if (size <= this->size()) return absl::OkStatus();
  if (uint8_t* const grown = os::grow_pages(data(), this->size(), size)) {
    static_cast<void>(pages_.release());
    pages_ = {grown, FreePages{size}};
    return absl::OkStatus();
  }
  *this = Buffer();
  TFCKPT_ASSIGN_OR_RETURN(*this, allocate(size));
  return absl::OkStatus();
}

void streaming_copy(void* to, const void* from, size_t size) {
  // For fewer bytes, waiting for the stores to finish costs more than it saves.
  constexpr size_t kSmallestStream = 4096;
  if (size >= kSmallestStream) {
    os::copy_past_caches(static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to),
                         static_cast<int64_t>(size));
    os::finish_copies_past_caches();
  } else if (size != 0) {
    std::memcpy(to, from, size);
  }
}

}  // namespace tfckpt::internal
