#include "format/edited_text.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "base/text.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

void put_utf8(std::string& out, uint32_t code) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const uint32_t lead = tail == 0 ? 0 : 0xFF80u >> tail;
  out.push_back(static_cast<char>(lead | code >> (6 * tail)));
  for (int i = tail; i-- > 0;) out.push_back(static_cast<char>(0x80 | (code >> (6 * i) & 0x3F)));
}

uint32_t code_unit(std::string_view bytes, size_t width, bool big_endian) {
  uint32_t unit = 0;
  for (size_t i = 0; i < width; ++i) {
    unit = unit << 8 | static_cast<uint8_t>(bytes[big_endian ? i : width - 1 - i]);
  }
  return unit;
}

std::string narrow_text(std::string_view bytes, size_t width, bool big_endian) {
  std::string text;
  for (; bytes.size() >= width; bytes.remove_prefix(width)) {
    uint32_t code = code_unit(bytes, width, big_endian);
    if (width == 2 && code >> 10 == 0x36 && bytes.size() >= 4) {
      bytes.remove_prefix(2);
      code = 0x10000 + ((code & 0x3FF) << 10 | (code_unit(bytes, 2, big_endian) & 0x3FF));
    }
    put_utf8(text, code > 0x10FFFF ? 0xFFFD : code);
  }
  return text;
}

// A state file starts with a mark or with ASCII, so its first character tells the width.
std::string to_utf8(std::string_view bytes) {
  for (const size_t width : {size_t{4}, size_t{2}}) {
    for (const bool big_endian : {false, true}) {
      const uint32_t first = bytes.size() < width ? 0 : code_unit(bytes, width, big_endian);
      if (first == 0xFEFF || (first > 0 && first < 0x80)) {
        return narrow_text(bytes, width, big_endian);
      }
    }
  }
  return std::string(bytes);
}

// Takes one of `choices` off the front of `text`, if one is there.
bool take_any(std::string_view& text, std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!starts_with(text, choice)) continue;
    text.remove_prefix(choice.size());
    return true;
  }
  return false;
}

// Also no-break, narrow, zero-width and ideographic ones, and a mark left by joining files.
bool take_space(std::string_view& text) {
  return take_any(text, {" ", "\t", "\u00A0", "\u202F", "\u200B", "\u3000", kUtf8Mark});
}

bool take_curly_quote(std::string_view& text) {
  return take_any(text, {"\u201C", "\u201D", "\u201E", "\u2018", "\u2019"});
}

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

// Whether `text`, which follows a backslash, is an escape of Protobuf's.
bool is_escape(std::string_view text) {
  if (text.empty()) return false;
  const size_t digits = text[0] == 'x' ? 1 : text[0] == 'u' ? 4 : text[0] == 'U' ? 8 : 0;
  if (digits == 0) return std::string_view("abfnrtv\\'\"01234567").find(text[0]) != text.npos;
  const std::string_view hex = text.substr(1, digits);
  return hex.size() == digits && std::all_of(hex.begin(), hex.end(), [](char c) {
           return absl::ascii_isxdigit(static_cast<unsigned char>(c));
         });
}

// "D:\runs\new-1", pasted as it is. Not "D:\\runs", nor "a:\346\250\241" from TensorFlow 1.
bool is_raw_windows_path(std::string_view text) {
  if (text.size() <= 3 || !absl::ascii_isalpha(static_cast<unsigned char>(text[0])) ||
      text.substr(1, 2) != ":\\") {
    return false;
  }
  const std::string_view rest = text.substr(3, 5);
  const bool is_utf8_escape = rest.size() == 5 && rest[0] == '3' &&
                              rest.find_first_not_of("01234567") == 3 && rest.substr(3) == "\\2";
  return rest[0] != '\\' && !is_utf8_escape;
}

// Copies a string whose opening quote has been taken. `quote_mark` is 0 for a curly one. A
// string that its line does not close stays open, since the file may have been cut there.
void copy_string(std::string_view& text, char quote_mark, std::string& out) {
  const bool raw = is_raw_windows_path(text);
  out.push_back('"');
  while (!text.empty() && !is_line_end(text[0])) {
    const bool closed = quote_mark != 0 ? take_any(text, {{&quote_mark, 1}})
                                        : take_curly_quote(text) || take_any(text, {"\""});
    // An editor curls only the quote that is typed, which may be the closing one alone.
    if (closed || take_any(text, {"\u201D\n", "\u201D\r\n"})) {
      out.append(closed ? "\"" : "\"\n");
      return;
    }
    const char c = text[0];
    text.remove_prefix(1);
    if (c == '\\' && !raw && is_escape(text)) {
      out.append({c, text[0]});
      text.remove_prefix(1);
      continue;
    }
    if (c == '\\' || c == '"') out.push_back('\\');
    out.push_back(c);
  }
}

// After a path's colon: quotes the rest of the line if it is a bare word.
void quote_bare_path(std::string_view& text, std::string& out) {
  while (take_space(text)) out.push_back(' ');
  std::string_view probe = text;
  if (text.empty() || take_curly_quote(probe) || take_any(probe, {"\"", "'", "[", "#"})) return;
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n\"'"));
  if (word.empty()) return;
  out.push_back('"');
  for (const char c : word) out.append(c == '\\' ? 2 : 1, c);
  out.push_back('"');
  text.remove_prefix(word.size());
}

}  // namespace

std::string decode_edited_text(std::string_view bytes) {
  std::string text = to_utf8(bytes);
  if (starts_with(text, kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  // NULs from a crash or a block device, and DOS's end-of-file character.
  text.erase(text.find_last_not_of(std::string_view("\0\x1A", 2)) + 1);
  return text;
}

std::string tidy_state_text(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const char c = text[0];
    const bool is_ascii = static_cast<uint8_t>(c) < 0x80;
    if (is_line_end(c)) {
      take_any(text, {"\r\n", "\r", "\n"});
      out.push_back('\n');
    } else if (c == '#') {
      text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
    } else if (!is_ascii && take_space(text)) {
      out.push_back(' ');
    } else if (!is_ascii && take_curly_quote(text)) {
      copy_string(text, 0, out);
    } else if (c == '"' || c == '\'') {
      text.remove_prefix(1);
      copy_string(text, c, out);
    } else {
      const bool path_follows = c == ':' && (ends_with(out, "_path") || ends_with(out, "_paths"));
      text.remove_prefix(1);
      out.push_back(c);
      if (path_follows) quote_bare_path(text, out);
    }
  }
  return out;
}

}  // namespace tfckpt::internal
