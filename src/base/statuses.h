// What the library does to a status before a caller sees it.

#ifndef TFCKPT_BASE_STATUSES_H_
#define TFCKPT_BASE_STATUSES_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tfckpt::internal {

// An OutOfRange of the library's own. A training step's body uses the same code to say that its
// input has run out, so the message ends in a mark that tells the two apart. Unlike a payload, the
// mark survives when a caller adds context to the message, or sends it to another rank.
absl::Status out_of_range(std::string_view message);

// Whether `status` is an OutOfRange that did not come from out_of_range().
bool is_end_of_input(const absl::Status& status);

// `status` with escapes for whatever in its message could command a terminal.
// A public call passes its result through this if it may name a path that it found in a file.
absl::Status printable_status(const absl::Status& status);
template <typename T>
absl::StatusOr<T> printable_status(absl::StatusOr<T> result) {
  if (!result.ok()) return printable_status(result.status());
  return result;
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_STATUSES_H_
