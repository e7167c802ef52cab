// Completes a command line from the commands' Usages. The scripts in shell/ ask for it through
// `tfckpt --complete`, so they know nothing of commands or options themselves.

#ifndef TFCKPT_CLI_COMPLETION_H_
#define TFCKPT_CLI_COMPLETION_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/usage.h"

namespace tfckpt::cli {

// `line` is what has been typed up to the cursor, with its quotes and the program's name. The
// result has a line for each way to finish its last word, unquoted, and perhaps followed by a tab
// and a description. A directory ends in a slash. URLs are not looked into.
//
// Bash replaces only the end of a word, after a "=" or ":". Given that end as `replaced`, the
// results leave out what comes before it.
std::string complete(const std::vector<Usage>& commands, std::string_view line,
                     std::optional<std::string_view> replaced);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_COMPLETION_H_
