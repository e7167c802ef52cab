// Keeps std::bad_alloc inside the library.

#ifndef TFCKPT_BASE_OUT_OF_MEMORY_H_
#define TFCKPT_BASE_OUT_OF_MEMORY_H_

#include <new>

#include "absl/status/status.h"

namespace tfckpt::internal {

// Gives what `body` does, a Status or a StatusOr, or ResourceExhausted if memory runs out.
template <typename Body>
auto unless_out_of_memory(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  }
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_OUT_OF_MEMORY_H_
