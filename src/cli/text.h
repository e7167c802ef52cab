// Names and other text from files, made fit for a terminal or a message.

#ifndef TFCKPT_CLI_TEXT_H_
#define TFCKPT_CLI_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace tfckpt::cli {

// `bytes` with escapes (\n, \x1b, \u202e) for whatever could command a terminal
// or is not UTF-8.
std::string printable(std::string_view bytes);
// The same, but line feeds stay.
std::string printable_lines(std::string_view bytes);

// `bytes` with \xNN for each one that is not part of a UTF-8 character.
std::string to_utf8(std::string_view bytes);
bool is_utf8(std::string_view bytes);
// False, with nothing appended, if `code` is not a Unicode character.
bool append_utf8(uint32_t code, std::string& text);

// The columns that printable text takes on a terminal.
size_t display_width(std::string_view text);

// For messages: printable, in double quotes, and cut short if very long.
std::string quote(std::string_view name);
// `"a", "b", "c" and 4 more`.
std::string quote_list(const std::vector<std::string>& names);

// `status` with "<context>: " before its message. OK stays OK.
absl::Status annotate(const absl::Status& status, const std::string& context);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_TEXT_H_
