// Matches the words of a command line to a Usage, with CLI11.

#include <algorithm>

#include "CLI/CLI.hpp"
#include "absl/strings/str_replace.h"
#include "cli/text.h"
#include "cli/usage.h"

namespace tfckpt::cli {
namespace {

// Values are taken as words and stored afterwards, which instantiates none of
// CLI11's conversions.
CLI::Option* declare(CLI::App& app, const Parameter& parameter) {
  if (parameter.arity == Arity::kNone) {
    return app.add_flag(parameter.names)->disable_flag_override();
  }
  // Recent releases of CLI11 refuse "=" in a name, as in NAME=VALUE.
  CLI::Option* option = app.add_option(absl::StrReplaceAll(parameter.names, {{"=", "_"}}));
  const bool may_be_absent = parameter.arity == Arity::kOptional || parameter.arity == Arity::kList;
  const bool takes_many = parameter.arity == Arity::kRepeated || parameter.arity == Arity::kList;
  if (takes_many) option->take_all();
  if (!parameter.is_option()) {
    if (takes_many) option->expected(1, -1)->allow_extra_args();
    return option->required(!may_be_absent);
  }
  if (parameter.arity == Arity::kOptional) option->expected(0, 1);
  if (parameter.arity == Arity::kList) option->expected(0, -1)->allow_extra_args();
  return option;
}

// CLI11 takes the words last first. It would also give "--name=" the next word for
// its value, where the user means an empty one.
std::vector<std::string> in_parser_form(const std::vector<std::string>& words) {
  std::vector<std::string> result;
  bool options_ended = false;
  for (const std::string& word : words) {
    options_ended = options_ended || word == "--";
    if (!options_ended && word.rfind("--", 0) == 0 && word.find('=') == word.size() - 1) {
      result.push_back(word.substr(0, word.size() - 1));
      result.emplace_back();
    } else {
      result.push_back(word);
    }
  }
  std::reverse(result.begin(), result.end());
  return result;
}

}  // namespace

absl::Status Usage::parse(const std::vector<std::string>& words) const {
  CLI::App app;
  app.allow_windows_style_options(false);  // On Windows it would take /runs/a for an option.
  app.set_help_flag();
  std::vector<const CLI::Option*> options;
  try {
    for (const Parameter& parameter : parameters) options.push_back(declare(app, parameter));
    std::vector<std::string> remaining = in_parser_form(words);
    app.parse(remaining);
  } catch (const CLI::Error& error) {
    return absl::InvalidArgumentError(error.what());
  }
  for (size_t i = 0; i < options.size(); ++i) {
    for (const std::string& word : options[i]->results()) {
      const absl::Status status = parameters[i].store(word);
      if (!status.ok()) return annotate(status, options[i]->get_name());
    }
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::cli
