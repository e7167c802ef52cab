// Turns the bytes of a file that people edit into text.

#ifndef TFCKPT_BASE_TEXT_FILE_H_
#define TFCKPT_BASE_TEXT_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tfckpt::internal {

// Gives UTF-8 whose lines end in "\n", without any of the characters in `padding` at its end.
// The bytes are UTF-8 too, unless a byte-order mark says UTF-16 or UTF-32. InvalidArgument,
// naming the line, if they are not valid in that encoding or hold a NUL.
absl::StatusOr<std::string> decode_text_file(std::string_view bytes, std::string_view padding = {});

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_TEXT_FILE_H_
