#include "cli/text.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tfckpt::cli {
namespace {

struct Character {
  std::string_view bytes;
  // None for a byte that is not UTF-8.
  std::optional<uint32_t> code;
};

bool is_character(uint32_t code) { return code < 0xd800 || (code > 0xdfff && code <= 0x10ffff); }

// Removes the first character from `text`, which is not empty.
Character take_character(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t size = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  bool valid = lead < 0x80 || (lead >= 0xc2 && lead <= 0xf4 && size <= text.size());
  uint32_t code = size == 1 ? lead : lead & (0x7fu >> size);
  for (size_t i = 1; valid && i < size; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    valid = (next & 0xc0) == 0x80;
    code = code << 6 | (next & 0x3fu);
  }
  constexpr std::array<uint32_t, 5> kLeastOfSize = {0, 0, 0x80, 0x800, 0x10000};
  valid = valid && code >= kLeastOfSize[size] && is_character(code);

  Character character{text.substr(0, valid ? size : 1), std::nullopt};
  if (valid) character.code = code;
  text.remove_prefix(character.bytes.size());
  return character;
}

// The C0 and C1 controls, and the marks that break or reorder a line.
bool is_control(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
         code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// The main East Asian blocks, and emoji.
bool is_wide(uint32_t code) {
  return (code >= 0x1100 && code <= 0x115f) || (code >= 0x2e80 && code <= 0xa4cf) ||
         (code >= 0xac00 && code <= 0xd7a3) || (code >= 0xf900 && code <= 0xfaff) ||
         (code >= 0xff00 && code <= 0xff60) || (code >= 0x1f300 && code <= 0x1faff) ||
         (code >= 0x20000 && code <= 0x3fffd);
}

std::string escape_characters(std::string_view bytes, bool (*needs_escape)(uint32_t)) {
  std::string text;
  while (!bytes.empty()) {
    const auto [piece, code] = take_character(bytes);
    if (code && !needs_escape(*code)) {
      text += piece;
    } else if (piece == "\n" || piece == "\r" || piece == "\t") {
      text += piece == "\n" ? "\\n" : piece == "\r" ? "\\r" : "\\t";
    } else if (piece.size() == 1) {
      absl::StrAppendFormat(&text, "\\x%02x", static_cast<uint8_t>(piece[0]));
    } else {
      absl::StrAppendFormat(&text, "\\u%04x", code.value_or(0));
    }
  }
  return text;
}

}  // namespace

std::string printable(std::string_view bytes) { return escape_characters(bytes, is_control); }

std::string printable_lines(std::string_view bytes) {
  return escape_characters(bytes, [](uint32_t code) { return code != '\n' && is_control(code); });
}

std::string to_utf8(std::string_view bytes) {
  return escape_characters(bytes, [](uint32_t) { return false; });
}

bool is_utf8(std::string_view bytes) { return to_utf8(bytes).size() == bytes.size(); }

bool append_utf8(uint32_t code, std::string& text) {
  if (!is_character(code)) return false;
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : 0xff80u >> more | code >> 6 * more);
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
  return true;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const uint32_t code = take_character(text).code.value_or('?');
    const bool combining = code >= 0x300 && code <= 0x36f;
    if (!combining) width += is_wide(code) ? 2u : 1u;
  }
  return width;
}

std::string quote(std::string_view name) {
  constexpr size_t kLongest = 300;
  return "\"" + printable(name.substr(0, kLongest)) + (name.size() > kLongest ? "...\"" : "\"");
}

std::string quote_list(const std::vector<std::string>& names) {
  const size_t shown = std::min<size_t>(names.size(), 8);
  std::string text;
  for (size_t i = 0; i < shown; ++i) absl::StrAppend(&text, i > 0 ? ", " : "", quote(names[i]));
  if (shown < names.size()) absl::StrAppend(&text, " and ", names.size() - shown, " more");
  return text;
}

absl::Status annotate(const absl::Status& status, const std::string& context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace tfckpt::cli
