#include "cli/rewrite/rename_file.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/json.h"
#include "cli/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

using NameMap = std::map<std::string, std::string>;

absl::StatusOr<std::string> from_utf16(std::string_view bytes, size_t high_byte) {
  const auto unit = [&](size_t at) -> uint32_t {
    if (at + 2 > bytes.size()) return 0;
    return static_cast<uint8_t>(bytes[at + high_byte]) * 256u +
           static_cast<uint8_t>(bytes[at + 1 - high_byte]);
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if (code >> 10 == 0x36 && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    if (at + 2 > bytes.size() || !append_utf8(code, text)) {
      return absl::InvalidArgumentError("it starts as UTF-16 but does not go on so");
    }
  }
  return text;
}

absl::StatusOr<std::string> decode_rename_text(std::string_view bytes) {
  if (bytes.substr(0, 2) == "\xff\xfe") return from_utf16(bytes.substr(2), 1);
  if (bytes.substr(0, 2) == "\xfe\xff") return from_utf16(bytes.substr(2), 0);
  if (bytes.substr(0, 3) == "\xef\xbb\xbf") bytes.remove_prefix(3);
  if (is_utf8(bytes) && bytes.find('\0') == bytes.npos) return std::string(bytes);
  return absl::InvalidArgumentError("it is not UTF-8 text; save it as that");
}

// Removes a name in quotes from the start of `line`. Two quotes in a row stand for one.
std::optional<std::string> take_quoted(absl::string_view& line) {
  const char mark = line[0];
  std::string name;
  for (size_t at = 1; at < line.size(); ++at) {
    if (line[at] == mark && (++at == line.size() || line[at] != mark)) {
      line.remove_prefix(at);
      return name;
    }
    name += line[at];
  }
  return std::nullopt;
}

// The fields that are not empty, up to any comment; nothing if the quotes make no sense.
std::optional<std::vector<std::string>> split_fields(absl::string_view line,
                                                     absl::string_view separator) {
  std::vector<std::string> fields;
  while (!(line = absl::StripLeadingAsciiWhitespace(line)).empty() && line[0] != '#') {
    std::optional<std::string> quoted;
    if ((line[0] == '"' || line[0] == '\'') && !(quoted = take_quoted(line))) return std::nullopt;
    const absl::string_view field = line.substr(0, line.find(separator));
    const size_t comment = std::min(field.find(" #"), field.find("\t#"));
    const std::string bare(absl::StripAsciiWhitespace(field.substr(0, comment)));
    if (quoted && !bare.empty()) return std::nullopt;
    if (!quoted.value_or(bare).empty()) fields.push_back(quoted.value_or(bare));
    if (comment != field.npos) break;
    line.remove_prefix(std::min(field.size() + separator.size(), line.size()));
  }
  return fields;
}

bool is_column_title(const std::string& field) {
  constexpr std::array<const char*, 13> kTitles = {
      "old", "new",    "from",  "to",       "source",      "target", "src",
      "dst", "before", "after", "original", "destination", "renamed"};
  const std::string title = absl::AsciiStrToLower(field);
  const std::string word = title.substr(0, title.find_first_of(" _-"));
  const std::string rest = title.substr(std::min(word.size() + 1, title.size()));
  return (rest.empty() || rest == "name" || rest == "key") &&
         std::find(kTitles.begin(), kTitles.end(), word) != kTitles.end();
}

absl::Status add_rename(const std::string& from, const std::string& to, const TensorFile& source,
                        NameMap& names) {
  TFCKPT_ASSIGN_OR_RETURN(const LazyTensor tensor, source.find(from));
  const std::string& kept = names.emplace(tensor.name, to).first->second;
  if (kept == to) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(quote(from), " is renamed to both ", quote(kept), " and ", quote(to)));
}

absl::Status parse_rename_line(const std::string& line, const TensorFile& source, NameMap& names) {
  constexpr std::array<const char*, 10> kSeparators = {"->", "=>", "\xe2\x86\x92", ",",  ";",
                                                       "|",  "=",  ": ",           "\t", " "};
  absl::Status failure;
  // A separator may also occur in a name, so the one that gives a tensor's name wins.
  for (const char* separator : kSeparators) {
    const auto fields = split_fields(line, separator);
    if (fields && fields->empty()) return absl::OkStatus();
    if (!fields || fields->size() != 2) continue;
    const std::string& from = (*fields)[0];
    const std::string& to = (*fields)[1];
    const absl::Status status = add_rename(from, to, source, names);
    if (!absl::IsNotFound(status)) return status;
    if (names.empty() && is_column_title(from) && is_column_title(to)) return absl::OkStatus();
    failure.Update(status);
  }
  if (!failure.ok()) return failure;
  return absl::InvalidArgumentError(
      quote(line) + " is not an old and a new name; start the line with # to leave it out");
}

absl::Status parse_rename_json(const std::string& text, const TensorFile& source, NameMap& names) {
  std::string key;
  return parse_json(text, [&](const JsonEvent& event) {
    if (event.kind == JsonEvent::kKey) key = event.text;
    if (event.kind == JsonEvent::kKey || event.depth == 0) return absl::OkStatus();
    if (event.kind == JsonEvent::kString) return add_rename(key, event.text, source, names);
    return absl::InvalidArgumentError("the value of " + quote(key) + " is not a name");
  });
}

}  // namespace

absl::StatusOr<NameMap> parse_rename_file(std::string_view bytes, const TensorFile& source) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string text, decode_rename_text(bytes));
  NameMap names;
  if (absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "{")) {
    TFCKPT_RETURN_IF_ERROR(parse_rename_json(text, source, names));
  } else {
    const std::vector<std::string> lines = absl::StrSplit(
        absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\xc2\xa0", " "}}), '\n');
    for (size_t i = 0; i < lines.size(); ++i) {
      TFCKPT_RETURN_IF_ERROR(
          annotate(parse_rename_line(lines[i], source, names), absl::StrCat("line ", i + 1)));
    }
  }
  if (names.empty()) return absl::InvalidArgumentError("it names no tensor");
  return names;
}

}  // namespace tfckpt::cli
