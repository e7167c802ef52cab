#include "format/run/state_text.h"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/format_text.h"
#include "base/text.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kNewestField = "model_checkpoint_path";
constexpr std::string_view kPathsField = "all_model_checkpoint_paths";
constexpr std::string_view kTimesField = "all_model_checkpoint_timestamps";
constexpr std::string_view kPreservedField = "last_preserved_timestamp";

// Each take_*() moves past what it reads. All but those that only look for something optional give
// false on a mistake, which `problem_` then describes.
class StateTextParser {
 public:
  explicit StateTextParser(std::string_view text) : text_(text), rest_(text) {}

  absl::StatusOr<CheckpointState> parse() {
    CheckpointState state;
    for (skip_spaces(); !rest_.empty(); skip_spaces()) {
      if (take_field(state)) continue;
      const auto line = 1 + std::count(text_.begin(), text_.end() - rest_.size(), '\n');
      return absl::DataLossError(cat("line ", line, " ", problem_));
    }
    return state;
  }

 private:
  bool take_field(CheckpointState& state) {
    const std::string_view name = take_word();
    if (name.empty()) return expected("the name of a field");
    if (name != kNewestField && name != kPathsField && name != kTimesField &&
        name != kPreservedField) {
      problem_ = cat("has the unknown field \"", name.substr(0, 100), "\"");
      return false;
    }
    if (!take_symbol(':')) return expected("a colon");
    const bool taken = name == kNewestField  ? take_value(state.model_checkpoint_path)
                       : name == kPathsField ? take_values(state.all_model_checkpoint_paths)
                       : name == kTimesField ? take_values(state.all_model_checkpoint_timestamps)
                                             : take_value(state.last_preserved_timestamp);
    if (taken && !take_symbol(';')) take_symbol(',');
    return taken;
  }

  // One value, or a list of them in brackets.
  template <typename T>
  bool take_values(std::vector<T>& values) {
    if (!take_symbol('[')) return take_value(values.emplace_back());
    if (take_symbol(']')) return true;
    do {
      if (!take_value(values.emplace_back())) return false;
    } while (take_symbol(','));
    return take_symbol(']') || expected("a comma or a closing bracket");
  }

  // Strings in a row are joined.
  bool take_value(std::string& value) {
    const auto at_quote = [&] {
      skip_spaces();
      return peek() == '"' || peek() == '\'';
    };
    if (!at_quote()) return expected("a path in quotes");
    value.clear();
    do {
      const char mark = peek();
      rest_.remove_prefix(1);
      while (true) {
        value += take_while([&](char c) { return c != mark && c != '\\' && c != '\n' && c != 0; });
        if (take_any({&mark, 1})) break;
        if (!take_any("\\")) return expected("a closing quote");
        if (!take_escape(value)) return expected("a valid escape after the backslash");
      }
    } while (at_quote());
    return true;
  }

  // What follows a backslash. absl::CUnescape() has other rules for \x, \400 and surrogates.
  bool take_escape(std::string& value) {
    constexpr std::string_view kLetters = "abfnrtv\\?'\"";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\?'\"";
    uint32_t code = 0;
    if (const size_t letter = kLetters.find(peek()); take_any(kLetters)) {
      value += kMeanings[letter];
    } else if (take_any("u")) {
      return take_code_point(4, value);
    } else if (take_any("U")) {
      return take_code_point(8, value);
    } else if ((take_any("x") ? take_digits(16, 2, code) : take_digits(8, 3, code)) > 0) {
      value += static_cast<char>(code);
    } else {
      return false;
    }
    return true;
  }

  bool take_code_point(size_t digits, std::string& value) {
    uint32_t code = 0;
    if (take_digits(16, digits, code) != digits || code > 0x1FFFFF) return false;
    // Two halves of a UTF-16 pair make one character.
    if (code >> 10 == 0xD800 >> 10 && starts_with(rest_, "\\u")) {
      const std::string_view unpaired = rest_;
      rest_.remove_prefix(2);
      if (uint32_t low = 0; take_digits(16, 4, low) == 4 && low >> 10 == 0xDC00 >> 10) {
        code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
      } else {
        rest_ = unpaired;
      }
    }
    utf8proc_uint8_t bytes[4];
    const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes);
    value.append(bytes, bytes + size);
    // Past the end of Unicode, the escape stands for itself.
    if (size == 0) value += format_text("\\U%08x", code);
    return true;
  }

  size_t take_digits(int base, size_t most, uint32_t& number) {
    const char* const end = rest_.data() + std::min(most, rest_.size());
    const auto size =
        static_cast<size_t>(std::from_chars(rest_.data(), end, number, base).ptr - rest_.data());
    rest_.remove_prefix(size);
    return size;
  }

  bool take_value(double& value) {
    const bool negative = take_symbol('-');
    skip_spaces();
    const std::string_view start = rest_;
    std::string_view number = take_word();
    const auto is = [&](const char* word) { return absl::EqualsIgnoreCase(to_absl(number), word); };
    const bool valid =
        number.empty() ? take_decimal(number) : is("inf") || is("infinity") || is("nan");
    if (!valid || !absl::SimpleAtod(to_absl(number), &value)) {
      rest_ = start;
      return expected("a decimal number");
    }
    if (negative) value = -value;
    return true;
  }

  // As in C, with an optional "f", but neither octal nor hexadecimal.
  bool take_decimal(std::string_view& number) {
    const std::string_view start = rest_;
    const auto digits = [&] { return take_while(absl::ascii_isdigit).size(); };
    size_t count = digits();
    if (count > 1 && start[0] == '0') return false;
    if (take_any(".")) count += digits();
    if (count == 0) return false;
    if (take_any("eE")) {
      take_any("+-");
      if (digits() == 0) return false;
    }
    number = start.substr(0, start.size() - rest_.size());
    take_any("fF");
    return peek() != '.' && take_word().empty();
  }

  std::string_view take_word() {
    if (absl::ascii_isdigit(static_cast<unsigned char>(peek()))) return {};
    return take_while([](unsigned char c) { return absl::ascii_isalnum(c) || c == '_'; });
  }

  bool take_symbol(char symbol) {
    skip_spaces();
    return take_any({&symbol, 1});
  }

  // Comments too.
  void skip_spaces() {
    while (take_while(absl::ascii_isspace), take_any("#")) {
      take_while([](char c) { return c != '\n' && c != 0; });
    }
  }

  bool take_any(std::string_view characters) {
    if (rest_.empty() || characters.find(rest_[0]) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  template <typename Predicate>
  std::string_view take_while(Predicate holds) {
    const auto end = std::find_if_not(rest_.begin(), rest_.end(), holds);
    const std::string_view taken = rest_.substr(0, static_cast<size_t>(end - rest_.begin()));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  char peek() const { return rest_.empty() ? '\0' : rest_[0]; }

  bool expected(std::string_view what) {
    const std::string_view found = rest_.substr(0, std::min<size_t>(rest_.find('\n'), 20));
    problem_ = cat("makes no sense: expected ", what, ", but found ",
                   found.empty() ? cat("the end of the ", rest_.empty() ? "file" : "line")
                                 : cat("\"", absl::CHexEscape(to_absl(found)), "\""));
    // What is missing at the very end belongs to the last line that has anything.
    if (rest_.empty()) rest_ = text_.substr(text_.find_last_not_of(" \t\n") + 1);
    return false;
  }

  const std::string_view text_;
  std::string_view rest_;
  std::string problem_;
};

// With 15 digits if they give it back, and otherwise with 17.
std::string print_double(double value) {
  if (std::isnan(value)) return "nan";
  char text[32];
  // The shortest spelling tells whether 15 will do, and costs less than trying them.
  const std::string_view shortest(
      text, static_cast<size_t>(
                std::to_chars(text, text + sizeof text, value, std::chars_format::scientific).ptr -
                text));
  const size_t digits =
      std::min(shortest.find('e'), shortest.size()) - (std::signbit(value) ? 2 : 1);
  return {text, std::to_chars(text, text + sizeof text, value, std::chars_format::general,
                              digits <= 15 ? 15 : 17)
                    .ptr};
}

}  // namespace

absl::StatusOr<CheckpointState> parse_state_text(std::string_view text) {
  return StateTextParser(text).parse();
}

std::string print_state_text(const CheckpointState& state) {
  std::string text;
  const auto print = [&](std::string_view field, const std::string& value, const char* mark) {
    text.append(field).append(": ").append(mark).append(value).append(mark).append("\n");
  };
  if (!state.model_checkpoint_path.empty()) {
    print(kNewestField, absl::CEscape(state.model_checkpoint_path), "\"");
  }
  for (const std::string& path : state.all_model_checkpoint_paths) {
    print(kPathsField, absl::CEscape(path), "\"");
  }
  for (const double time : state.all_model_checkpoint_timestamps) {
    print(kTimesField, print_double(time), "");
  }
  if (const double time = state.last_preserved_timestamp; time != 0 || std::signbit(time)) {
    print(kPreservedField, print_double(time), "");
  }
  return text;
}

}  // namespace tfckpt::internal
