// Memory from the system, in whole pages.

#ifndef TFCKPT_OS_MEMORY_H_
#define TFCKPT_OS_MEMORY_H_

#include <cstddef>
#include <cstdint>

namespace tfckpt::os {

size_t page_size();

// Allocates `size` bytes, more than 0, of undefined content. They start on a page boundary, and
// lie on huge pages if there are enough of them. Returns null if the system refuses.
uint8_t* allocate_pages(size_t size);

// As free_pages() and then allocate_pages(larger), but the pages that have been touched are used
// again. Returns null, and leaves them as they are, where the system cannot do that.
uint8_t* grow_pages(uint8_t* data, size_t size, size_t larger);

// Frees what allocate_pages(size) gave. Null with a size of 0 does nothing.
void free_pages(uint8_t* data, size_t size);

// Leaves memory from allocate_pages() out of forked children, where the system can. They must
// neither touch nor free it.
void keep_from_children(uint8_t* data, size_t size);

// How much more memory the process can touch before the machine or its container runs out. The
// largest uint64_t if that is unknown.
uint64_t available_memory();

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_MEMORY_H_
