#include "cloud/credentials/ini.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "base/utf8.h"

namespace tfckpt::cloud {
namespace {

// The one setting whose quotes belong to its value, and which may take several lines.
constexpr char kCommandSetting[] = "credential_process";

bool is_quote_mark(char c) { return c == '"' || c == '\''; }

absl::string_view without_comment(absl::string_view line) {
  char open_quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const bool after_gap = i == 0 || line[i - 1] == ' ' || line[i - 1] == '\t' ||
                           (line[0] == '[' && line[i - 1] == ']');
    if (open_quote != 0) {
      if (c == open_quote) open_quote = 0;
    } else if (is_quote_mark(c) && line.find(c, i + 1) != absl::string_view::npos) {
      open_quote = c;
    } else if ((c == '#' || c == ';') && after_gap) {
      return line.substr(0, i);
    }
  }
  return line;
}

absl::string_view without_quotes(absl::string_view value) {
  const bool quoted =
      value.size() >= 2 && is_quote_mark(value[0]) && value.find(value[0], 1) == value.size() - 1;
  return quoted ? value.substr(1, value.size() - 2) : value;
}

std::string section_name(absl::string_view inside_brackets) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(inside_brackets, absl::ByAnyChar(" \t\"'"), absl::SkipEmpty());
  return absl::StrJoin(words, " ");
}

bool is_setting_name(absl::string_view name) {
  return !name.empty() && name[0] != '-' &&
         std::all_of(name.begin(), name.end(), [](unsigned char c) {
           return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
         });
}

}  // namespace

absl::StatusOr<IniSections> parse_ini(std::string_view text) {
  IniSections sections;
  Settings* section = nullptr;
  // The last setting that was not nested, if its section goes on.
  Settings::value_type* outer = nullptr;
  size_t outer_indent = 0;
  size_t number = 0;
  const auto refuse = [&](std::string_view cause) {
    return absl::InvalidArgumentError(internal::cat("line ", number, " ", cause));
  };

  for (const absl::string_view whole : absl::StrSplit(internal::to_absl(text), '\n')) {
    ++number;
    const absl::string_view unindented = absl::StripLeadingAsciiWhitespace(whole);
    const size_t indent = whole.size() - unindented.size();
    const absl::string_view line = absl::StripAsciiWhitespace(without_comment(unindented));
    if (line.empty()) continue;

    if (line.front() == '[') {
      if (line.back() != ']') return refuse("starts with [ but does not end with ]");
      const std::string name = section_name(line.substr(1, line.size() - 2));
      if (internal::has_invisible_character(name)) return refuse("has an invisible character");
      section = &sections[name];
      outer = nullptr;
      continue;
    }

    const bool deeper = outer != nullptr && indent > outer_indent;
    const size_t divider = line.find_first_of("=:");
    std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(line.substr(0, divider)));
    if (divider == absl::string_view::npos || !is_setting_name(name)) {
      if (!deeper || outer->first != kCommandSetting) {
        return refuse("is not a [section], a name = value or a comment");
      }
      absl::StrAppend(&outer->second, " ", line);
      continue;
    }
    if (section == nullptr) return refuse("comes before any section, such as [default]");

    absl::string_view value = absl::StripAsciiWhitespace(line.substr(divider + 1));
    if (name != kCommandSetting) value = without_quotes(value);
    const bool nested = deeper && outer->second.empty();
    if (nested) name = internal::cat(outer->first, ".", name);
    Settings::value_type& entry = *section->emplace(name, value).first;
    if (entry.second != value) return refuse("gives a setting a second value; remove one of them");
    if (!nested) {
      outer = &entry;
      outer_indent = indent;
    }
  }
  return sections;
}

}  // namespace tfckpt::cloud
