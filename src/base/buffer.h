// Large blocks of memory, and copying into them.

#ifndef TFCKPT_BASE_BUFFER_H_
#define TFCKPT_BASE_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "os/memory.h"
#include "tfckpt/internal/huge_pages.h"

namespace tfckpt::internal {

// Page-aligned memory of undefined content, on huge pages if it is large.
class Buffer {
 public:
  // ResourceExhausted if the system refuses.
  static absl::StatusOr<Buffer> allocate(size_t size);

  // Makes it at least this large. If it has to grow, the content is lost.
  absl::Status grow_to(size_t size);

  uint8_t* data() const { return pages_.get(); }
  size_t size() const { return pages_ ? pages_.get_deleter().size : 0; }

 private:
  struct FreePages {
    size_t size;
    void operator()(uint8_t* pages) const { os::free_pages(pages, size); }
  };

  std::unique_ptr<uint8_t, FreePages> pages_;
};

// Reserves room in a vector that is about to be filled, with fewer page faults.
template <typename T>
void reserve_on_huge_pages(std::vector<T>& list, size_t count) {
  list.reserve(count);
  prefer_huge_pages(list.data(), count * sizeof(T));
}

// memcpy for bytes that will not be read soon: it leaves the caches alone.
void streaming_copy(void* to, const void* from, size_t size);

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_BUFFER_H_
