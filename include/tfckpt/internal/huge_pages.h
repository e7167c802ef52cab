// A hint to the system that the adapters share with the library. Not for direct use.

#ifndef TFCKPT_INTERNAL_HUGE_PAGES_H_
#define TFCKPT_INTERNAL_HUGE_PAGES_H_

#include <cstddef>

#include "tfckpt/export.h"

namespace tfckpt::internal {

// Asks for huge pages behind memory that is about to be filled for the first time. Page faults
// otherwise cost more than filling it. Does nothing on a system that has none.
TFCKPT_API void prefer_huge_pages(void* data, size_t size);

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_HUGE_PAGES_H_
