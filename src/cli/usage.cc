#include "cli/usage.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/text.h"

namespace tfckpt::cli {
namespace {

constexpr size_t kHelpWidth = 80;
constexpr size_t kWidestTerm = 24;

using Definitions = std::vector<std::pair<std::string, std::string>>;

// Fills lines that are indented by `indent`, but for the first, which the caller
// has brought to that column.
std::string fill_lines(const std::string& paragraph, size_t indent) {
  std::string text;
  size_t column = indent;
  for (const absl::string_view word : absl::StrSplit(paragraph, ' ')) {
    if (column > indent && column + 1 + word.size() > kHelpWidth) {
      absl::StrAppend(&text, "\n", std::string(indent, ' '));
      column = indent;
    } else if (column > indent) {
      text += ' ';
      ++column;
    }
    absl::StrAppend(&text, word);
    column += word.size();
  }
  return text + "\n";
}

std::string help_section(const char* title, const Definitions& definitions) {
  if (definitions.empty()) return "";
  size_t width = 0;
  for (const auto& [term, meaning] : definitions) {
    if (term.size() <= kWidestTerm) width = std::max(width, term.size());
  }
  std::string text = absl::StrCat("\n", title, ":\n");
  for (const auto& [term, meaning] : definitions) {
    const std::string gap = term.size() > width ? "\n" + std::string(width + 4, ' ')
                                                : std::string(width - term.size() + 2, ' ');
    absl::StrAppend(&text, "  ", term, gap, fill_lines(meaning, width + 4));
  }
  return text;
}

std::string with_arity(const std::string& name, Arity arity) {
  if (arity == Arity::kOptional) return "[" + name + "]";
  if (arity == Arity::kRepeated) return name + "...";
  if (arity == Arity::kList) return "[" + name + "...]";
  return name;
}

}  // namespace

absl::Status store_word(const std::string& word, std::string& target) {
  target = word;
  return absl::OkStatus();
}

absl::Status store_word(const std::string& word, std::vector<std::string>& target) {
  target.push_back(word);
  return absl::OkStatus();
}

absl::Status store_word(const std::string& word, int64_t& target) {
  if (absl::SimpleAtoi(word, &target) && target >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(quote(word) + " is not a whole number of 0 or more");
}

absl::Status store_word(const std::string& word, double& target) {
  if (absl::SimpleAtod(word, &target) && std::isfinite(target) && target >= 0) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(quote(word) + " is not a number of 0 or more");
}

Usage& Usage::flag(std::string names, bool& target, std::string help) {
  return add({std::move(names), "", std::move(help), Arity::kNone, [&target](const std::string&) {
                target = true;
                return absl::OkStatus();
              }});
}

Usage& Usage::json_flag(bool& target, const std::string& fields) {
  return flag("--json", target, "Report as JSON.").note("JSON fields: " + fields + ".");
}

Usage& Usage::note(std::string paragraph) {
  notes.push_back(std::move(paragraph));
  return *this;
}

Usage& Usage::add(Parameter parameter) {
  parameters.push_back(std::move(parameter));
  return *this;
}

Usage& Usage::example(std::string comment, std::string arguments) {
  examples.push_back({std::move(comment), std::move(arguments)});
  return *this;
}

std::string Parameter::term() const {
  const std::string spelled = absl::StrReplaceAll(names, {{",", ", "}});
  if (!is_option() || arity == Arity::kNone) return spelled;
  return spelled + " " + (arity == Arity::kRepeated ? value_name : with_arity(value_name, arity));
}

std::string Parameter::meaning() const {
  return is_option() && arity == Arity::kRepeated ? help + " May be repeated." : help;
}

Parameter help_option() { return {"-h,--help", "", "Print this help.", Arity::kNone, {}}; }

std::vector<Parameter> main_options() {
  return {{"-h,--help", "", "Print this help, or a command's.", Arity::kNone, {}},
          {"--version", "", "Print the version.", Arity::kNone, {}},
          {"--man", "", "Print the manual page, in roff.", Arity::kNone, {}}};
}

std::string Usage::synopsis() const {
  std::string text = "tfckpt " + name + " [OPTIONS]";
  for (const Parameter& parameter : parameters) {
    if (!parameter.is_option()) text += " " + with_arity(parameter.names, parameter.arity);
  }
  return text;
}

std::string Usage::text_of(const Example& example, const std::string& indent) const {
  return absl::StrCat(indent, "# ", example.comment, "\n", indent, "tfckpt ", name, " ",
                      example.arguments);
}

std::string Usage::help() const {
  std::string text = "Usage: " + synopsis();
  Definitions arguments;
  Definitions options;
  for (const Parameter& parameter : parameters) {
    (parameter.is_option() ? options : arguments)
        .emplace_back(parameter.term(), parameter.meaning());
  }
  options.emplace_back(help_option().term(), help_option().meaning());

  absl::StrAppend(&text, "\n\n", summary, ".\n");
  if (!details.empty()) absl::StrAppend(&text, "\n", fill_lines(details, 0));
  absl::StrAppend(&text, help_section("Arguments", arguments), help_section("Options", options));
  for (const std::string& paragraph : notes) absl::StrAppend(&text, "\n", fill_lines(paragraph, 0));
  if (!examples.empty()) text += "\nExamples:\n";
  for (const Example& example : examples) absl::StrAppend(&text, text_of(example, "  "), "\n");
  return text;
}

std::string overview(const std::vector<Usage>& commands) {
  Definitions summaries;
  for (const Usage& command : commands) summaries.emplace_back(command.name, command.summary);
  Definitions options;
  for (const Parameter& option : main_options())
    options.emplace_back(option.term(), option.meaning());
  return absl::StrCat("Usage: ", kMainSynopsis, "\n\n", kPurpose, ".\n",
                      help_section("Commands", summaries), help_section("Options", options), "\n",
                      fill_lines(kCommonRules, 0),
                      "\nExamples:\n"
                      "  tfckpt ls runs/mnist\n"
                      "  tfckpt show runs/mnist dense/kernel\n"
                      "  tfckpt convert runs/mnist mnist.safetensors\n"
                      "  tfckpt copy --help\n");
}

}  // namespace tfckpt::cli
