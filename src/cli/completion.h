// Completes a command line from the commands' Usages. The scripts in shell/ ask for it through
// `tfckpt --complete`, so they know nothing of commands or options themselves.

#ifndef TFCKPT_CLI_COMPLETION_H_
#define TFCKPT_CLI_COMPLETION_H_

#include <string>
#include <string_view>
#include <vector>

#include "cli/usage.h"

namespace tfckpt::cli {

// `line` is what has been typed up to the cursor, with its quotes and the program's name. The
// result has a line for each way to finish its last word, unquoted, and perhaps followed by a tab
// and a description. A directory ends in a slash. URLs are not looked into.
//
// If `shell` is "bash" or "zsh", the results stand only for `replaced`, the end of the line. For
// bash they are also quoted. Left to itself it would not quote "$" or "`" in a name that no file
// has, such as a checkpoint's prefix.
std::string complete(const std::vector<Usage>& commands, std::string_view line,
                     std::string_view shell, std::string_view replaced);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_COMPLETION_H_
