#include "life/failing_new.h"

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace tfckpt::test {
namespace {

std::atomic<bool> failing{false};
std::atomic<bool> failing_for_good{false};
std::atomic<int64_t> allocations_left{0};

void* allocate_unless_due(std::size_t size) {
  if (failing) {
    const int64_t left = allocations_left--;
    if (left == 0 || (left < 0 && failing_for_good)) return nullptr;
  }
  return std::malloc(size == 0 ? 1 : size);
}

}  // namespace

void fail_allocations_after(int64_t allowed, bool for_good) {
  allocations_left = allowed;
  failing_for_good = for_good;
  failing = true;
}

bool stop_failing_allocations() {
  failing = false;
  return allocations_left < 0;
}

}  // namespace tfckpt::test

void* operator new(std::size_t size) {
  if (void* const memory = tfckpt::test::allocate_unless_due(size)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return tfckpt::test::allocate_unless_due(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
