#include "cli/rewrite/rename_file.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/erase.h"
#include "base/text_file.h"
#include "cli/text.h"
#include "format/json.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

using internal::cat;
using NameMap = std::map<std::string, std::string>;

constexpr std::array<const char*, 6> kSeparators = {"->", "\t", ",", ";", "=", " "};

struct Field {
  std::string text;
  bool quoted = false;
};
using Row = std::vector<Field>;

// Takes a field in double quotes off `text`. Two quotes in a row stand for one.
std::optional<std::string> take_quoted(absl::string_view& text) {
  std::string field;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == '"' && (++at == text.size() || text[at] != '"')) {
      text.remove_prefix(at);
      return field;
    }
    field += text[at];
  }
  return std::nullopt;
}

// Takes a row off `text`, up to its line feed. That is one line, unless a field in quotes has
// several. In a field before `first_comment_column`, a # is ordinary text.
absl::StatusOr<Row> take_row(absl::string_view& text, absl::string_view separator,
                             size_t first_comment_column = 0) {
  Row row;
  for (bool more = true; more;) {
    text.remove_prefix(
        std::min(text.find_first_not_of(separator == "\t" ? " " : " \t"), text.size()));
    std::optional<std::string> quoted;
    if (absl::StartsWith(text, "\"") && !(quoted = take_quoted(text))) {
      return absl::InvalidArgumentError("a double quote is never closed");
    }
    size_t end = 0;
    for (; end < text.size() && text[end] != '\n'; ++end) {
      const bool comment = text[end] == '#' && row.size() >= first_comment_column &&
                           (end == 0 || text[end - 1] == ' ' || text[end - 1] == '\t');
      if (comment || absl::StartsWith(text.substr(end), separator)) break;
    }
    const std::string bare(absl::StripAsciiWhitespace(text.substr(0, end)));
    if (quoted && !bare.empty()) {
      return absl::InvalidArgumentError(cat(quote(bare), " follows a closing quote"));
    }
    row.push_back({quoted.value_or(bare), quoted.has_value()});
    text.remove_prefix(end);
    more = absl::ConsumePrefix(&text, separator);
  }
  text.remove_prefix(std::min(text.find('\n'), text.size()));
  return row;
}

// The column whose title is one of `words`, alone or before "name" or "key".
std::optional<size_t> find_column(const Row& titles, const std::set<std::string>& words) {
  for (size_t column = 0; column < titles.size(); ++column) {
    const std::string title = absl::AsciiStrToLower(titles[column].text);
    const std::string word = title.substr(0, title.find_first_of(" _-"));
    const std::string rest = title.substr(std::min(word.size() + 1, title.size()));
    if (words.count(word) > 0 && (rest.empty() || rest == "name" || rest == "key")) return column;
  }
  return std::nullopt;
}

// The name in `source` that a person means by `typed`.
absl::StatusOr<std::string> old_name(const TensorList& source, const std::string& typed) {
  if (source.ties.count(typed) != 0) return typed;
  TFCKPT_ASSIGN_OR_RETURN(const StoredTensor stored, source.reader->describe(typed));
  return stored.name;
}

absl::Status add_rename(const std::string& from, const std::string& to, const TensorList& source,
                        NameMap& names) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string name, old_name(source, from));
  const std::string& kept = names.emplace(name, to).first->second;
  if (kept == to) return absl::OkStatus();
  return absl::InvalidArgumentError(
      cat(quote(from), " is renamed to both ", quote(kept), " and ", quote(to)));
}

// A misread old name is no tensor's, but nothing would reveal a misread new one. So it may not
// hold what looks like a separator or a kind of quote that this format lacks.
absl::Status check_new_name(const Field& name) {
  const std::string& text = name.text;
  if (absl::StrContains(text, '\n')) {
    return absl::InvalidArgumentError(cat("the new name ", quote(text), " has a line break"));
  }
  if (name.quoted) return absl::OkStatus();
  if (internal::has_invisible_character(text)) {
    return absl::InvalidArgumentError(cat(
        "the new name ", quote(text), " holds a tab, a special space or an invisible character"));
  }
  bool suspect = text.find_first_of(",;") != std::string::npos;
  for (const char* mark : {">", "'", "`", "\u2018", "\u2019", "\u201C", "\u201D", "\u201E"}) {
    suspect = suspect || absl::StartsWith(text, mark);
  }
  if (suspect) {
    return absl::InvalidArgumentError(
        cat("the new name ", quote(text), " seems to hold a separator or a quote mark; ",
            "if they belong to it, put it in straight double quotes"));
  }
  return absl::OkStatus();
}

// Reads the form of the file that is not JSON.
class RenameTable {
 public:
  RenameTable(const TensorList& source, NameMap& names) : source_(source), names_(names) {}

  absl::Status read(absl::string_view text) {
    for (int64_t line = 1; !text.empty(); ++line) {
      const absl::string_view start = text;
      TFCKPT_RETURN_IF_ERROR(annotate(take_entry(text), cat("line ", line)));
      line += std::count(start.begin(), start.end() - text.size(), '\n');
      absl::ConsumePrefix(&text, "\n");
    }
    return absl::OkStatus();
  }

 private:
  struct Header {
    const char* separator;
    Row titles;
    size_t from;
    size_t to;
  };

  absl::Status take_entry(absl::string_view& text) {
    const absl::string_view line = text.substr(0, text.find('\n'));
    // A spreadsheet writes an empty row as nothing but separators. "sep=;" is a hint for Excel.
    if (line.find_first_not_of(" \t,;\"") == line.npos || line == "sep=;" || line == "sep=," ||
        absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "#")) {
      text.remove_prefix(line.size());
      return absl::OkStatus();
    }
    if (header_) return take_by_header(text, *header_);
    if (names_.empty() && take_header(text)) return absl::OkStatus();
    text.remove_prefix(line.size());
    return add_pair(line);
  }

  bool take_header(absl::string_view& text) {
    for (const char* separator : kSeparators) {
      absl::string_view rest = text;
      const Row titles = take_row(rest, separator).value_or(Row());
      const auto from = find_column(titles, {"old", "from", "source", "src", "before", "original"});
      const auto to = find_column(titles, {"new", "to", "target", "dst", "after", "destination"});
      if (from && to && source_.find_exact(titles[0].text) == nullptr) {
        header_ = Header{separator, titles, *from, *to};
        text = rest;
        return true;
      }
    }
    return false;
  }

  absl::Status take_by_header(absl::string_view& text, const Header& header) {
    const size_t last_name = std::max(header.from, header.to);
    TFCKPT_ASSIGN_OR_RETURN(Row row, take_row(text, header.separator, last_name));
    while (!row.empty() && row.back().text.empty()) row.pop_back();
    if (row.size() > header.titles.size()) {
      return absl::InvalidArgumentError(cat("it has ", row.size(), " fields, but the header has ",
                                            header.titles.size(), "; put a field that holds ",
                                            quote(header.separator), " in double quotes"));
    }
    if (row.size() <= last_name || row[header.from].text.empty() || row[header.to].text.empty()) {
      return absl::InvalidArgumentError(
          cat("it lacks an old or a new name, where the header separates them by ",
              quote(header.separator), "; start the line with # to leave it out"));
    }
    // Columns that were lined up by eye, with more tabs in the header than in this row.
    for (size_t column = header.from + 1; column < header.to; ++column) {
      if (!header.titles[column].text.empty() || row[column].text.empty()) continue;
      return absl::InvalidArgumentError(cat(quote(row[column].text), " is under no title"));
    }
    TFCKPT_RETURN_IF_ERROR(check_new_name(row[header.to]));
    return add_rename(row[header.from].text, row[header.to].text, source_, names_);
  }

  // A separator may also occur in a name, so the first one that leaves a tensor's name counts.
  absl::Status add_pair(absl::string_view line) {
    absl::Status failure;
    for (const char* separator : kSeparators) {
      absl::string_view rest = line;
      absl::StatusOr<Row> row = take_row(rest, separator);
      if (!row.ok()) continue;
      internal::erase_where(*row, [](const Field& field) { return field.text.empty(); });
      if (row->size() == 2) {
        const absl::Status found = old_name(source_, row->front().text).status();
        const absl::Status usable = check_new_name(row->back());
        if (found.ok()) {
          TFCKPT_RETURN_IF_ERROR(usable);
          return add_rename(row->front().text, row->back().text, source_, names_);
        }
        if (usable.ok()) failure.Update(found);
      } else if (!row->empty() && source_.find_exact(row->front().text) != nullptr) {
        return not_a_pair(line);
      }
    }
    return failure.ok() ? not_a_pair(line) : failure;
  }

  static absl::Status not_a_pair(absl::string_view line) {
    return absl::InvalidArgumentError(
        cat(quote(internal::to_std(line)),
            " is not an old and a new name with ->, a tab, a comma, ;, = or spaces between them. "
            "More columns need a header such as old,new,remark, and a comment starts with #"));
  }

  const TensorList& source_;
  NameMap& names_;
  std::optional<Header> header_;
};

absl::Status parse_rename_json(const std::string& text, const TensorList& source, NameMap& names) {
  std::string key;
  return internal::parse_json(text, [&](const internal::JsonEvent& event) {
    if (event.kind == internal::JsonEvent::kKey) key = event.text;
    if (event.kind == internal::JsonEvent::kKey || event.depth == 0) return absl::OkStatus();
    if (event.kind == internal::JsonEvent::kString)
      return add_rename(key, event.text, source, names);
    return absl::InvalidArgumentError("the value of " + quote(key) + " is not a name");
  });
}

}  // namespace

absl::StatusOr<NameMap> parse_rename_file(std::string_view bytes, const TensorList& source) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string text, internal::decode_text_file(bytes));
  NameMap names;
  TFCKPT_RETURN_IF_ERROR(absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "{")
                             ? parse_rename_json(text, source, names)
                             : RenameTable(source, names).read(text));
  if (names.empty()) return absl::InvalidArgumentError("it names no tensor");
  return names;
}

}  // namespace tfckpt::cli
