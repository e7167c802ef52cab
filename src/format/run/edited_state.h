// Accepts the ways in which people write a path into a state file by hand.

#ifndef TFCKPT_FORMAT_RUN_EDITED_STATE_H_
#define TFCKPT_FORMAT_RUN_EDITED_STATE_H_

#include <string>
#include <string_view>

namespace tfckpt::internal {

// Rewrites curly quotes, no-break spaces, a path without quotes and a Windows path with single
// backslashes as Protobuf text, line for line. All else is left for the parser to read or refuse.
// The lines of `text` end in "\n".
std::string to_strict_state_text(std::string_view text);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_RUN_EDITED_STATE_H_
