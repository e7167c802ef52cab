// Keeps std::bad_alloc inside the library.
//
// Code below the public API lets it pass, and stays whole as it does. Each public function that
// gives a status catches it, and so does whatever runs in a destructor. Two things from other
// libraries crash when it passes through them; use base/hash_table.h and base/format_text.h in
// their place.

#ifndef TFCKPT_BASE_OUT_OF_MEMORY_H_
#define TFCKPT_BASE_OUT_OF_MEMORY_H_

#include <new>

#include "absl/status/status.h"

namespace tfckpt::internal {

// ResourceExhausted. It has no message if there is no memory even for that.
inline absl::Status out_of_memory() noexcept {
  try {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::bad_alloc&) {
    return {absl::StatusCode::kResourceExhausted, ""};
  }
}

// Gives what `body` does, a Status or a StatusOr, or ResourceExhausted if memory runs out.
template <typename Body>
auto unless_out_of_memory(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

// Runs as much of `body` as memory allows. It is for tidying up and logging in a destructor.
template <typename Body>
void ignoring_out_of_memory(const Body& body) {
  try {
    body();
  } catch (const std::bad_alloc&) {
    return;
  }
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_OUT_OF_MEMORY_H_
