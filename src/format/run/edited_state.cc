#include "format/run/edited_state.h"

#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/types/span.h"
#include "base/text.h"
#include "base/utf8.h"

namespace tfckpt::internal {
namespace {

using Marks = absl::Span<const std::string_view>;

// Each has the straight quote first, and then the curly ones that editors put in its place.
constexpr std::string_view kDoubleQuotes[] = {"\"", "\u201C", "\u201D", "\u201E"};
constexpr std::string_view kSingleQuotes[] = {"'", "\u2018", "\u2019"};
constexpr std::string_view kSpaces[] = {" ", "\t", "\u00A0", "\u202F"};

// Takes one of `marks` off the front of `text`, if one is there.
bool take_mark(std::string_view& text, Marks marks) {
  for (const std::string_view mark : marks) {
    if (!starts_with(text, mark)) continue;
    text.remove_prefix(mark.size());
    return true;
  }
  return false;
}

// Whether the backslashes in a string separate folders, rather than start Protobuf's escapes.
bool has_plain_backslashes(std::string_view string) {
  if (string.size() > 3 && absl::ascii_isalpha(static_cast<unsigned char>(string[0])) &&
      string.substr(1, 2) == ":\\") {
    // One backslash follows the drive in "D:\runs\new", but not in what TensorFlow writes for
    // "D:\\runs", "a:\"b" or "a:\346\250\241".
    const std::string_view next = string.substr(3, 5);
    const bool is_utf8_escape = next.size() == 5 && next[0] == '3' &&
                                next.find_first_not_of("01234567") == 3 && next.substr(3) == "\\2";
    if (next.find_first_of("\\\"'") != 0 && !is_utf8_escape) return true;
  }
  for (size_t at = 0; (at = string.find('\\', at)) != std::string_view::npos; at += 2) {
    if (string.find_first_of("abfnrtvuUxX\\?'\"01234567", at + 1) != at + 1) return true;
  }
  return false;
}

std::string as_protobuf_string(std::string_view path) {
  return cat("\"", absl::CEscape(to_absl(path)), "\"");
}

// Takes the rest of a string off `line`, which follows an opening quote of the kind `quotes`.
// A string that its line does not close stays open, since the file may have been cut there.
std::string take_string(std::string_view& line, Marks quotes, bool opened_straight) {
  const std::string_view start = line;
  while (!line.empty()) {
    const std::string_view string = start.substr(0, start.size() - line.size());
    // Between straight quotes a curly one is part of the path, unless the line ends with it.
    const bool straight = starts_with(line, quotes[0]);
    if (!take_mark(line, quotes)) {
      line.remove_prefix(line[0] == '\\' && line.size() > 1 ? 2 : 1);
    } else if (straight || !opened_straight || line.empty()) {
      return has_plain_backslashes(string) ? as_protobuf_string(string)
                                           : cat(quotes[0], string, quotes[0]);
    }
  }
  return cat(quotes[0], start);
}

// Takes a path without quotes off `line`, if no more than spaces and a comment follow it.
std::string take_bare_path(std::string_view& line) {
  std::string_view rest = line;
  while (take_mark(rest, kSpaces)) continue;
  const std::string_view start = rest;
  std::string_view path;
  while (!rest.empty() && !take_mark(rest, kSpaces)) {
    if (take_mark(rest, kDoubleQuotes) || take_mark(rest, kSingleQuotes)) return "";
    rest.remove_prefix(1);
    path = start.substr(0, start.size() - rest.size());
  }
  while (take_mark(rest, kSpaces)) continue;
  if (path.empty() || path[0] == '#' || path[0] == '[' || has_invisible_character(path) ||
      !(rest.empty() || rest[0] == '#')) {
    return "";
  }
  line = {};
  return as_protobuf_string(path);
}

}  // namespace

std::string to_strict_state_text(std::string_view text) {
  std::string out;
  for (const absl::string_view whole_line : absl::StrSplit(to_absl(text), '\n')) {
    std::string_view line = to_std(whole_line);
    const size_t line_start = out.size();
    bool first_field = true;
    while (!line.empty() && line[0] != '#') {
      const char c = line[0];
      if (take_mark(line, kSpaces)) {
        out += ' ';
      } else if (take_mark(line, kDoubleQuotes)) {
        out += take_string(line, kDoubleQuotes, c == '"');
      } else if (take_mark(line, kSingleQuotes)) {
        out += take_string(line, kSingleQuotes, c == '\'');
      } else {
        out += c;
        line.remove_prefix(1);
        if (c == ':' && std::exchange(first_field, false) &&
            out.find("_path", line_start) != std::string::npos) {
          out += take_bare_path(line);
        }
      }
    }
    out += '\n';
  }
  return out;
}

}  // namespace tfckpt::internal
