#include "cli/completion.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "checkpoint/file_names.h"
#include "cli/text.h"
#include "io/url.h"
#include "os/environment.h"
#include "os/paths.h"
#include "tfckpt/file_system.h"

namespace tfckpt::cli {
namespace {

// Each word with its description.
using Candidates = std::map<std::string, std::string>;

// A command line, split at spaces and with its quotes taken out, as by a shell.
struct TypedLine {
  // The last may be empty. The other members describe it.
  std::vector<std::string> words = {""};
  char open_quote = 0;
  bool ends_in_backslash = false;
  // It starts with a "~" or "$" that quotes have made plain text.
  bool starts_as_text = false;
};

TypedLine split_line(std::string_view line) {
  TypedLine typed;
  bool begun = false;
  bool escaped = false;
  for (const char c : line) {
    const char quote_mark = typed.open_quote;
    std::string& word = typed.words.back();
    const bool is_text = std::exchange(escaped, false);
    if (is_text && c == '\n') continue;
    if (!is_text && quote_mark == 0 && (c == ' ' || c == '\t' || c == '\n')) {
      if (std::exchange(begun, false)) typed.words.emplace_back();
      typed.starts_as_text = false;
      continue;
    }
    begun = true;
    if (!is_text && c == '\\' && quote_mark != '\'') {
      escaped = true;
    } else if (!is_text && (quote_mark == 0 ? c == '"' || c == '\'' : c == quote_mark)) {
      typed.open_quote = quote_mark == 0 ? c : '\0';
    } else {
      if (word.empty()) {
        typed.starts_as_text = (c == '$' && (is_text || quote_mark == '\'')) ||
                               (c == '~' && (is_text || quote_mark != 0));
      }
      word += c;
    }
  }
  typed.ends_in_backslash = escaped;
  return typed;
}

// What to type in bash for `text`, inside `open_quote` if that is not 0. None if it cannot be said
// inside that quote.
std::optional<std::string> bash_text(std::string_view text, char open_quote) {
  const std::string_view special = open_quote == 0     ? " !\"#$&'()*;<>?[\\]^`{|}~"
                                   : open_quote == '"' ? "\"$\\`"
                                                       : "";
  std::string typed;
  for (const char c : text) {
    if (open_quote != 0 && c == (open_quote == '"' ? '!' : '\'')) return std::nullopt;
    if (special.find(c) != std::string_view::npos) typed += '\\';
    typed += c;
  }
  return typed;
}

// The directory that a shell would make of a leading "~/" or "$NAME/".
std::string expand_directory(const std::string& typed) {
  if (typed.empty()) return ".";
  const size_t slash = typed.find('/');
  if (typed[0] == '~' && slash == 1) return os::environment_variable("HOME") + typed.substr(1);
  if (typed[0] != '$') return typed;
  return os::environment_variable(typed.substr(1, slash - 1)) + typed.substr(slash);
}

// Offers the kind of entry that `value_name` stands for, or if none of those fits, any.
Candidates complete_path(const std::string& value_name, const std::string& word) {
  static const std::set<std::string> kCheckpointNames = {"PATH", "SRC", "DST", "A", "B"};
  const bool wants_checkpoint = kCheckpointNames.count(value_name) != 0;
  if (!wants_checkpoint && value_name != "DIR" && value_name != "FILE") return {};
  if (internal::url_root_length(word) != 0) return {};

  const std::string typed_directory = word.substr(0, word.find_last_of(os::path_separators()) + 1);
  const std::string start = word.substr(typed_directory.size());
  const std::string directory = expand_directory(typed_directory);
  const auto fs = posix_file_system();
  Candidates fitting;
  Candidates others;
  for (const std::string& name : fs->list(directory).value_or(std::vector<std::string>())) {
    if (!absl::StartsWith(name, start) || (name[0] == '.' && start.empty())) continue;
    const auto file = internal::parse_checkpoint_file(name);
    if (fs->stat(absl::StrCat(directory, "/", name)).value_or(FileInfo()).is_directory) {
      fitting[absl::StrCat(typed_directory, name, "/")];
    } else if (wants_checkpoint && file && file->kind == internal::CheckpointFile::kIndex &&
               absl::StartsWith(file->prefix, start)) {
      fitting[typed_directory + file->prefix];
    } else if (value_name == "FILE" ||
               (wants_checkpoint &&
                (absl::EndsWith(name, ".safetensors") || absl::EndsWith(name, ".npz") ||
                 absl::EndsWith(name, ".index.json") || absl::EndsWith(name, ".ckpt")))) {
      fitting[typed_directory + name];
    } else {
      others[typed_directory + name];
    }
  }
  return fitting.empty() ? others : fitting;
}

const Parameter* find_option(const Usage& usage, const std::string& name) {
  for (const Parameter& parameter : usage.parameters) {
    const std::vector<std::string> names = absl::StrSplit(parameter.names, ',');
    if (parameter.is_option() && std::count(names.begin(), names.end(), name) != 0) {
      return &parameter;
    }
  }
  return nullptr;
}

Candidates option_names(const std::vector<Parameter>& parameters) {
  Candidates candidates;
  for (const Parameter& parameter : parameters) {
    if (!parameter.is_option()) continue;
    for (const absl::string_view name : absl::StrSplit(parameter.names, ',')) {
      candidates[std::string(name)] = parameter.help;
    }
  }
  return candidates;
}

// `before` are the words between the command's name and `word`.
Candidates complete_parameter(const Usage& usage, const std::vector<std::string>& before,
                              const std::string& word) {
  const Parameter* awaits_value = nullptr;
  bool options_ended = false;
  size_t arguments = 0;
  for (const std::string& earlier : before) {
    if (std::exchange(awaits_value, nullptr) != nullptr) continue;
    if (options_ended || !absl::StartsWith(earlier, "-")) {
      ++arguments;
    } else if (const Parameter* option = find_option(usage, earlier)) {
      if (option->arity == Arity::kOne || option->arity == Arity::kRepeated) awaits_value = option;
    }
    options_ended = options_ended || earlier == "--";
  }
  if (awaits_value != nullptr) return complete_path(awaits_value->value_name, word);

  Candidates options = option_names(usage.parameters);
  options.merge(option_names({help_option()}));
  if (!options_ended && absl::StartsWith(word, "-")) {
    const size_t equals = word.find('=');
    const Parameter* option = find_option(usage, word.substr(0, equals));
    if (equals == std::string::npos || option == nullptr) return options;
    Candidates values;
    for (const auto& value : complete_path(option->value_name, word.substr(equals + 1))) {
      values[word.substr(0, equals + 1) + value.first];
    }
    return values;
  }
  for (const Parameter& parameter : usage.parameters) {
    if (parameter.is_option()) continue;
    if (arguments-- == 0 || parameter.arity == Arity::kRepeated ||
        parameter.arity == Arity::kList) {
      return complete_path(parameter.names, word);
    }
  }
  return options_ended ? Candidates() : options;
}

Candidates complete_word(const std::vector<Usage>& commands,
                         const std::vector<std::string>& words) {
  if (words.size() == 2 && absl::StartsWith(words[1], "-")) return option_names(main_options());
  const bool wants_command = words.size() == 2 || (words.size() == 3 && words[1] == "help");
  Candidates candidates;
  for (const Usage& usage : commands) {
    if (wants_command) {
      candidates[usage.name] = usage.summary;
    } else if (words.size() > 2 && words[1] == usage.name) {
      return complete_parameter(usage, {words.begin() + 2, words.end() - 1}, words.back());
    }
  }
  return candidates;
}

}  // namespace

std::string complete(const std::vector<Usage>& commands, std::string_view line,
                     std::string_view shell, std::string_view replaced) {
  TypedLine typed = split_line(line);
  const std::string word = typed.words.back();
  if (typed.starts_as_text) typed.words.back().insert(0, "./");
  if (replaced.size() > line.size()) replaced = line;

  // What each result has before the part that is not typed yet.
  std::string start = word;
  if (shell == "bash") {
    start = replaced.substr(0, replaced.size() - (typed.ends_in_backslash ? 1 : 0));
  } else if (shell == "zsh") {
    start.erase(0, split_line(line.substr(0, line.size() - replaced.size())).words.back().size());
  }
  std::string text;
  for (const auto& [candidate, description] : complete_word(commands, typed.words)) {
    // A name with a control character would break the lines up, or act on the terminal.
    if (!absl::StartsWith(candidate, typed.words.back()) || printable(candidate) != candidate) {
      continue;
    }
    std::optional<std::string> rest = candidate.substr(typed.words.back().size());
    if (shell == "bash") rest = bash_text(*rest, typed.open_quote);
    if (!rest) continue;
    absl::StrAppend(&text, start, *rest, description.empty() ? "" : "\t", description, "\n");
  }
  return text;
}

}  // namespace tfckpt::cli
