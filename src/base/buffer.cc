#include "base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "base/cgroup.h"
#include "base/text.h"
#include "tfckpt/status_macros.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace tfckpt::internal {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
// Below this the heap is quicker, because it hands the same pages out again.
constexpr size_t kSmallestMapping = size_t{1} << 20;

absl::Status no_memory(size_t size) {
  return absl::ResourceExhaustedError(cat("cannot allocate ", size, " bytes of memory"));
}

size_t whole_pages(size_t size) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return (size + page - 1) / page * page;
}

// The distance from `address` to the next multiple of `alignment`.
size_t gap_to_multiple(const void* address, size_t alignment) {
  return (alignment - reinterpret_cast<uintptr_t>(address) % alignment) % alignment;
}

}  // namespace

absl::StatusOr<Buffer> Buffer::allocate(size_t size) {
  Buffer buffer;
  if (size == 0) return buffer;
  if (size < kSmallestMapping) {
    void* start = nullptr;
    if (posix_memalign(&start, whole_pages(1), size) != 0) return no_memory(size);
    buffer.data_ = static_cast<uint8_t*>(start);
    buffer.size_ = size;
    return buffer;
  }
  // Huge pages need an aligned range, so take more and give back both ends.
  const size_t slack = size >= kHugePage ? kHugePage : 0;
  void* const start = size > std::numeric_limits<size_t>::max() / 2
                          ? MAP_FAILED
                          : mmap(nullptr, whole_pages(size) + slack, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return no_memory(size);  // NOLINT(performance-no-int-to-ptr)
  buffer.data_ = static_cast<uint8_t*>(start);
  buffer.size_ = size;
  if (slack != 0) {
    const size_t before = gap_to_multiple(start, kHugePage);
    buffer.data_ += before;
    if (before != 0) munmap(start, before);
    munmap(buffer.data_ + whole_pages(size), slack - before);
    prefer_huge_pages(buffer.data_, size);
  }
  return buffer;
}

Buffer::Buffer(Buffer&& other) noexcept
    : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  Buffer taken(std::move(other));
  std::swap(data_, taken.data_);
  std::swap(size_, taken.size_);
  return *this;
}

Buffer::~Buffer() {
  if (size_ < kSmallestMapping) {
    std::free(data_);
  } else {
    munmap(data_, size_);
  }
}

absl::Status Buffer::grow_to(size_t size) {
  if (size <= size_) return absl::OkStatus();
  *this = Buffer();
  TFCKPT_ASSIGN_OR_RETURN(*this, allocate(size));
  return absl::OkStatus();
}

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  const size_t before = gap_to_multiple(data, kHugePage);
  if (size < before + kHugePage) return;
  madvise(static_cast<uint8_t*>(data) + before, (size - before) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
#endif
}

uint64_t available_memory() {
  return memory_headroom().value_or(std::numeric_limits<uint64_t>::max());
}

void streaming_copy(void* to, const void* from, size_t size) {
  auto* out = static_cast<uint8_t*>(to);
  const auto* in = static_cast<const uint8_t*>(from);
#ifdef __SSE2__
  constexpr size_t kLine = 64;
  constexpr size_t kWorthTheFence = 4096;
  if (size >= kWorthTheFence) {
    const size_t head = gap_to_multiple(out, kLine);
    std::memcpy(out, in, head);
    for (out += head, in += head, size -= head; size >= kLine;
         out += kLine, in += kLine, size -= kLine) {
      const auto* source = reinterpret_cast<const __m128i*>(in);
      auto* target = reinterpret_cast<__m128i*>(out);
      const __m128i a = _mm_loadu_si128(source);
      const __m128i b = _mm_loadu_si128(source + 1);
      const __m128i c = _mm_loadu_si128(source + 2);
      const __m128i d = _mm_loadu_si128(source + 3);
      _mm_stream_si128(target, a);
      _mm_stream_si128(target + 1, b);
      _mm_stream_si128(target + 2, c);
      _mm_stream_si128(target + 3, d);
    }
    _mm_sfence();
  }
#endif
  if (size != 0) std::memcpy(out, in, size);
}

}  // namespace tfckpt::internal
