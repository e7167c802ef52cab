// Checks, escapes and measures UTF-8, which is the encoding of all text in this library.

#ifndef TFCKPT_BASE_UTF8_H_
#define TFCKPT_BASE_UTF8_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tfckpt::internal {

bool is_ascii(std::string_view bytes);
bool is_utf8(std::string_view bytes);

// Whether `text` holds a control, a formatting character, or any space but the plain one.
bool has_invisible_character(std::string_view text);

// Returns false, and appends nothing, if `code` is not a Unicode character.
bool append_utf8(uint32_t code, std::string& text);

// `bytes` with U+FFFD, or with the text \xNN, for each byte that is no part of a character.
std::string replace_invalid_utf8(std::string_view bytes);
std::string escape_invalid_utf8(std::string_view bytes);

// `bytes` with escapes (\n, \x1b, \u202e) for whatever could command a terminal or is not UTF-8.
std::string printable(std::string_view bytes);
// The same, but line feeds and tabs stay.
std::string printable_lines(std::string_view bytes);

// `text` in small letters, with each accent as a character of its own. Names that a disk may take
// for one have the same result.
std::string fold_spelling(std::string_view text);

// The number of columns that printable text takes on a terminal.
size_t display_width(std::string_view text);

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_UTF8_H_
