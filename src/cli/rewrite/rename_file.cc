#include "cli/rewrite/rename_file.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/json.h"
#include "cli/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

using Fields = std::vector<std::string>;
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
    if (at + 2 > bytes.size() || !internal::append_utf8(code, text)) {
      return absl::InvalidArgumentError("it starts as UTF-16 but does not go on so");
    }
  }
  return text;
}

absl::StatusOr<std::string> decode_rename_text(std::string_view bytes) {
  if (bytes.substr(0, 2) == "\xff\xfe") return from_utf16(bytes.substr(2), 1);
  if (bytes.substr(0, 2) == "\xfe\xff") return from_utf16(bytes.substr(2), 0);
  if (bytes.substr(0, 3) == "\xef\xbb\xbf") bytes.remove_prefix(3);
  if (internal::is_utf8(bytes) && bytes.find('\0') == bytes.npos) return std::string(bytes);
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

// The fields up to any comment. Nothing if the quotes make no sense, or if a field without
// them holds what could be the real separator.
std::optional<Fields> split_fields(absl::string_view line, absl::string_view separator) {
  Fields fields;
  while (true) {
    line.remove_prefix(
        std::min(line.find_first_not_of(separator == "\t" ? " " : " \t"), line.size()));
    if (line.empty() || line[0] == '#') return fields;
    std::optional<std::string> quoted;
    if ((line[0] == '"' || line[0] == '\'') && !(quoted = take_quoted(line))) return std::nullopt;
    const absl::string_view field = line.substr(0, line.find(separator));
    const size_t comment = std::min(field.find(" #"), field.find("\t#"));
    const std::string bare(absl::StripAsciiWhitespace(field.substr(0, comment)));
    if (quoted ? !bare.empty() : bare.find_first_of(",;\t") != bare.npos) return std::nullopt;
    fields.push_back(quoted.value_or(bare));
    if (comment != field.npos) return fields;
    line.remove_prefix(std::min(field.size() + separator.size(), line.size()));
  }
}

// The column whose title is one of `words`, alone or before "name" or "key".
std::optional<size_t> find_column(const Fields& titles, const std::set<std::string>& words) {
  for (size_t column = 0; column < titles.size(); ++column) {
    const std::string title = absl::AsciiStrToLower(titles[column]);
    const std::string word = title.substr(0, title.find_first_of(" _-"));
    const std::string rest = title.substr(std::min(word.size() + 1, title.size()));
    if (words.count(word) > 0 && (rest.empty() || rest == "name" || rest == "key")) return column;
  }
  return std::nullopt;
}

absl::Status add_rename(const std::string& from, const std::string& to, const TensorFile& source,
                        NameMap& names) {
  TFCKPT_ASSIGN_OR_RETURN(const LazyTensor tensor, source.find(from));
  const std::string& kept = names.emplace(tensor.name, to).first->second;
  if (kept == to) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(quote(from), " is renamed to both ", quote(kept), " and ", quote(to)));
}

class RenameLines {
 public:
  RenameLines(const TensorFile& source, NameMap& names) : source_(source), names_(names) {}

  absl::Status add(const std::string& line) {
    if (is_decoration(line) || (!has_header() && names_.empty() && take_header(line)))
      return absl::OkStatus();
    return has_header() ? add_by_header(line, header_) : add_pair(line);
  }

 private:
  struct Header {
    const char* separator;
    size_t columns;
    size_t from;
    size_t to;
  };

  static constexpr std::array<const char*, 10> kSeparators = {
      "->", "=>", "\xe2\x86\x92", "\t", ",", ";", "|", "=", ": ", " "};

  static absl::Status misshapen(const std::string& line) {
    return absl::InvalidArgumentError(
        quote(line) + " is not an old and a new name; start the line with # to leave it out");
  }

  // An empty row, a comment, a spreadsheet's "sep=;" or a Markdown fence.
  static bool is_decoration(const std::string& line) {
    const size_t start = line.find_first_not_of(" \t,;\"");
    return start == line.npos || absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "#") ||
           absl::StartsWith(line, "```") ||
           (absl::StartsWith(line, "sep=") && line.size() == 5 &&
            !absl::ascii_isalnum(static_cast<uint8_t>(line[4])));
  }

  bool has_header() const { return header_.columns > 0; }

  bool take_header(const std::string& line) {
    for (const char* separator : kSeparators) {
      const Fields titles = split_fields(line, separator).value_or(Fields());
      const auto from = find_column(titles, {"old", "from", "source", "src", "before", "original"});
      const auto to = find_column(titles, {"new", "to", "target", "dst", "after", "destination"});
      if (from && to && source_.find_exact(titles[0]) == nullptr) {
        header_ = Header{separator, titles.size(), *from, *to};
        return true;
      }
    }
    return false;
  }

  absl::Status add_by_header(const std::string& line, const Header& header) {
    Fields fields = split_fields(line, header.separator).value_or(Fields());
    fields.resize(std::max({fields.size(), header.from + 1, header.to + 1}));
    if (fields.size() > header.columns && !fields.back().empty()) return misshapen(line);
    if (fields[header.from].empty() || fields[header.to].empty()) return misshapen(line);
    return add_rename(fields[header.from], fields[header.to], source_, names_);
  }

  // A separator may also occur in a name, so the one that gives a tensor's name wins.
  absl::Status add_pair(const std::string& line) {
    absl::Status failure;
    for (const char* separator : kSeparators) {
      Fields fields = split_fields(line, separator).value_or(Fields());
      fields.erase(std::remove(fields.begin(), fields.end(), ""), fields.end());
      if (fields.size() == 2) {
        absl::Status status = add_rename(fields[0], fields[1], source_, names_);
        if (!absl::IsNotFound(status)) return status;
        failure.Update(status);
      } else if (!fields.empty() && source_.find_exact(fields[0]) != nullptr) {
        return misshapen(line);
      }
    }
    return failure.ok() ? misshapen(line) : failure;
  }

  const TensorFile& source_;
  NameMap& names_;
  Header header_{};
};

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
    RenameLines parser(source, names);
    for (size_t i = 0; i < lines.size(); ++i) {
      TFCKPT_RETURN_IF_ERROR(annotate(parser.add(lines[i]), absl::StrCat("line ", i + 1)));
    }
  }
  if (names.empty()) return absl::InvalidArgumentError("it names no tensor");
  return names;
}

}  // namespace tfckpt::cli
