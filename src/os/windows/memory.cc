#include "os/memory.h"

#include <malloc.h>

#include <algorithm>
#include <limits>

#include "os/windows/win32.h"
#include "tfckpt/internal/huge_pages.h"

namespace tfckpt::os {
namespace {

// Below this size the heap is quicker, because it hands the same pages out again.
constexpr size_t kSmallestRegion = size_t{1} << 20;

}  // namespace

size_t page_size() {
  static const size_t size = [] {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwPageSize;
  }();
  return size;
}

uint8_t* allocate_pages(size_t size) {
  return static_cast<uint8_t*>(
      size < kSmallestRegion
          ? _aligned_malloc(size, page_size())
          : VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

uint8_t* grow_pages(uint8_t* /*data*/, size_t /*size*/, size_t /*larger*/) { return nullptr; }

void free_pages(uint8_t* data, size_t size) {
  if (size < kSmallestRegion) {
    _aligned_free(data);
  } else {
    VirtualFree(data, 0, MEM_RELEASE);
  }
}

void keep_from_children(uint8_t* /*data*/, size_t /*size*/) {}

// The second figure is what this process may still commit.
uint64_t available_memory() {
  MEMORYSTATUSEX memory{};
  memory.dwLength = sizeof memory;
  if (!GlobalMemoryStatusEx(&memory)) return std::numeric_limits<uint64_t>::max();
  return std::min(memory.ullAvailPhys, memory.ullAvailPageFile);
}

}  // namespace tfckpt::os

// Large pages take a privilege that few accounts have.
void tfckpt::internal::prefer_huge_pages(void* /*data*/, size_t /*size*/) {}
