// Undoes what editors, shells and people do to a state file.

#ifndef TFCKPT_FORMAT_EDITED_TEXT_H_
#define TFCKPT_FORMAT_EDITED_TEXT_H_

#include <string>
#include <string_view>

namespace tfckpt::internal {

// Gives UTF-8 without a byte-order mark or trailing padding. UTF-16 and UTF-32 of either
// byte order are converted, marked or not. Any other bytes stay as they are.
std::string decode_edited_text(std::string_view bytes);

// Gives strict Protobuf text, line for line: plain line ends, spaces and quotes, quotes
// around a bare path, and backslashes doubled where they cannot be meant as escapes.
// What is strict already keeps its meaning.
std::string tidy_state_text(std::string_view text);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_EDITED_TEXT_H_
