#include "base/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>
#include <optional>

#include "absl/strings/ascii.h"
#include "base/format_text.h"
#include "base/text.h"

namespace tfckpt::internal {
namespace {

struct Character {
  std::string_view bytes;
  // None for a single byte that is not UTF-8.
  std::optional<int32_t> code;
};

// Removes the first character from `text`, which is not empty.
Character take_character(std::string_view& text) {
  int32_t code = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                                 static_cast<utf8proc_ssize_t>(text.size()), &code);
  const Character character = size > 0 ? Character{text.substr(0, static_cast<size_t>(size)), code}
                                       : Character{text.substr(0, 1), std::nullopt};
  text.remove_prefix(character.bytes.size());
  return character;
}

// The C0 and C1 controls, and the marks that break or reorder a line.
bool is_control(int32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
         code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

std::string escape_characters(std::string_view bytes, bool (*needs_escape)(int32_t)) {
  std::string text;
  while (!bytes.empty()) {
    const auto [piece, code] = take_character(bytes);
    if (code && !needs_escape(*code)) {
      text += piece;
    } else if (piece == "\n" || piece == "\r" || piece == "\t") {
      text += piece == "\n" ? "\\n" : piece == "\r" ? "\\r" : "\\t";
    } else if (piece.size() == 1) {
      text += format_text("\\x%02x", static_cast<uint8_t>(piece[0]));
    } else {
      text += format_text("\\u%04x", code.value_or(0));
    }
  }
  return text;
}

}  // namespace

bool is_ascii(std::string_view bytes) {
  return std::all_of(bytes.begin(), bytes.end(), [](char c) { return (c & 0x80) == 0; });
}

bool is_utf8(std::string_view bytes) {
  // Every scalar summary checks its tag, and a call into utf8proc for each letter would show.
  if (is_ascii(bytes)) return true;
  while (!bytes.empty()) {
    if (!take_character(bytes).code) return false;
  }
  return true;
}

bool has_invisible_character(std::string_view text) {
  while (!text.empty()) {
    const int32_t code = take_character(text).code.value_or('?');
    const utf8proc_category_t category = utf8proc_category(code);
    if (code != ' ' && category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CF) {
      return true;
    }
  }
  return false;
}

bool append_utf8(uint32_t code, std::string& text) {
  const auto character = static_cast<int32_t>(code);
  if (!utf8proc_codepoint_valid(character)) return false;
  std::array<uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(character, bytes.data()));
  return true;
}

std::string replace_invalid_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const auto [piece, code] = take_character(bytes);
    text += code ? piece : "\xEF\xBF\xBD";
  }
  return text;
}

std::string escape_invalid_utf8(std::string_view bytes) {
  return escape_characters(bytes, [](int32_t) { return false; });
}

std::string printable(std::string_view bytes) { return escape_characters(bytes, is_control); }

std::string printable_lines(std::string_view bytes) {
  return escape_characters(
      bytes, [](int32_t code) { return code != '\n' && code != '\t' && is_control(code); });
}

std::string fold_spelling(std::string_view text) {
  if (is_ascii(text) || !is_utf8(text)) return absl::AsciiStrToLower(to_absl(text));
  uint8_t* folded = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(
      reinterpret_cast<const uint8_t*>(text.data()), static_cast<utf8proc_ssize_t>(text.size()),
      &folded, static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE));
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(folded, std::free);
  return {folded, folded + size};
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    width += static_cast<size_t>(utf8proc_charwidth(take_character(text).code.value_or('?')));
  }
  return width;
}

}  // namespace tfckpt::internal
