#include "os/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <limits>
#include <optional>

#include "os/posix/cgroup.h"
#include "os/posix/system.h"
#include "tfckpt/internal/huge_pages.h"

#ifdef TFCKPT_MACOS
#include <mach/mach.h>
#endif

namespace tfckpt::os {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
// Below this size the heap is quicker than mmap, because it hands the same pages out again.
constexpr size_t kSmallestMapping = size_t{1} << 20;

// From this size on, a mapping is whole huge pages. The system then keeps it in one piece, which it
// can move.
constexpr size_t kSmallestMovable = 8 * kHugePage;

size_t mapped_size(size_t size) {
  const size_t unit = size >= kSmallestMovable ? kHugePage : page_size();
  return (size + unit - 1) / unit * unit;
}

size_t gap_to_huge_page(const void* address) {
  return -reinterpret_cast<uintptr_t>(address) % kHugePage;
}

}  // namespace

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

uint8_t* allocate_pages(size_t size) {
  if (size < kSmallestMapping) {
    void* start = nullptr;
    return posix_memalign(&start, page_size(), size) == 0 ? static_cast<uint8_t*>(start) : nullptr;
  }
  if (size > std::numeric_limits<size_t>::max() / 2) return nullptr;
  const size_t whole_pages = mapped_size(size);
  // Huge pages need an aligned range, so take more and give back both ends.
  const size_t slack = size >= kHugePage ? kHugePage : 0;
  void* const start = mmap(nullptr, whole_pages + slack, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;  // NOLINT(performance-no-int-to-ptr)
  auto* data = static_cast<uint8_t*>(start);
  if (slack != 0) {
    const size_t before = gap_to_huge_page(start);
    data += before;
    if (before != 0) munmap(start, before);
    munmap(data + whole_pages, slack - before);
    internal::prefer_huge_pages(data, whole_pages);
  }
  return data;
}

uint8_t* grow_pages([[maybe_unused]] uint8_t* data, [[maybe_unused]] size_t size,
                    [[maybe_unused]] size_t larger) {
#ifdef TFCKPT_LINUX
  if (size < kSmallestMovable || larger > std::numeric_limits<size_t>::max() / 2) return nullptr;
  void* const moved = mremap(data, mapped_size(size), mapped_size(larger), MREMAP_MAYMOVE);
  if (moved != MAP_FAILED)
    return static_cast<uint8_t*>(moved);  // NOLINT(performance-no-int-to-ptr)
#endif
  return nullptr;
}

void free_pages(uint8_t* data, size_t size) {
  if (size < kSmallestMapping) {
    std::free(data);
  } else {
    munmap(data, mapped_size(size));
  }
}

void keep_from_children([[maybe_unused]] uint8_t* data, [[maybe_unused]] size_t size) {
#if defined(TFCKPT_LINUX)
  if (size >= kSmallestMapping) madvise(data, mapped_size(size), MADV_DONTFORK);
#elif defined(TFCKPT_MACOS)
  if (size >= kSmallestMapping) minherit(data, mapped_size(size), VM_INHERIT_NONE);
#endif
}

uint64_t available_memory() {
  std::optional<uint64_t> bytes;
#if defined(__linux__)
  bytes = memory_headroom();
#elif defined(TFCKPT_MACOS)
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  const host_t host = mach_host_self();
  if (host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) ==
      KERN_SUCCESS) {
    // What can be had without compressing or swapping. Pages that were read ahead ("speculative")
    // are counted both as free and as a file's ("external").
    bytes = (uint64_t{pages.free_count} + pages.external_page_count + pages.purgeable_count -
             pages.speculative_count) *
            vm_kernel_page_size;
  }
  mach_port_deallocate(mach_task_self(), host);
#endif
  return bytes.value_or(std::numeric_limits<uint64_t>::max());
}

}  // namespace tfckpt::os

void tfckpt::internal::prefer_huge_pages([[maybe_unused]] void* data,
                                         [[maybe_unused]] size_t size) {
#ifdef TFCKPT_LINUX
  using os::kHugePage;
  const size_t before = os::gap_to_huge_page(data);
  if (size < before + kHugePage) return;
  madvise(static_cast<uint8_t*>(data) + before, (size - before) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
#endif
}
