// Describes a subcommand's arguments as plain data, so that only command_line.cc
// has to compile the parser.

#ifndef TFCKPT_CLI_USAGE_H_
#define TFCKPT_CLI_USAGE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace tfckpt::cli {

// Each stores one word of the command line, or says what is wrong with it.
absl::Status store_word(const std::string& word, std::string& target);
absl::Status store_word(const std::string& word, std::vector<std::string>& target);
// These two take no negative number.
absl::Status store_word(const std::string& word, int64_t& target);
absl::Status store_word(const std::string& word, double& target);

template <typename T>
absl::Status store_word(const std::string& word, std::optional<T>& target) {
  return store_word(word, target.emplace());
}

// How many words a parameter takes.
enum class Arity {
  kNone,
  kOne,
  kOptional,
  // One or more: in a row for an argument, by repeating it for an option.
  kRepeated,
  // Any number, in a row.
  kList,
};

struct Parameter {
  // "PATH" for an argument; "--json" or "-f,--force" for an option.
  std::string names;
  // What the help calls an option's value. Shells complete paths for a value or an argument called
  // DIR or FILE, and checkpoints for PATH, SRC, DST, A or B.
  std::string value_name;
  std::string help;
  Arity arity = Arity::kOne;
  // Called for each word, or with an empty one for an option that came with none.
  std::function<absl::Status(const std::string& word)> store;

  bool is_option() const { return names[0] == '-'; }
  // The two columns of its entry in the help.
  std::string term() const;
  std::string meaning() const;
};

// The methods keep a reference to `target`, and can be chained.
struct Usage {
  struct Example {
    std::string comment;
    // What follows "tfckpt <name> ".
    std::string arguments;
  };

  // `summary` is one line for the list of commands; `details` is a paragraph.
  Usage(std::string command_name, std::string summary_line, std::string details_paragraph = "")
      : name(std::move(command_name)),
        summary(std::move(summary_line)),
        details(std::move(details_paragraph)) {}

  // `target` is of a type that store_word() takes. Pass kRepeated with a vector.
  template <typename T>
  Usage& argument(std::string names, T& target, std::string help, Arity arity = Arity::kOne) {
    return option(std::move(names), "", target, std::move(help), arity);
  }
  template <typename T>
  Usage& option(std::string names, std::string value_name, T& target, std::string help,
                Arity arity = Arity::kOne) {
    return add({std::move(names), std::move(value_name), std::move(help), arity,
                [&target](const std::string& word) { return store_word(word, target); }});
  }
  Usage& flag(std::string names, bool& target, std::string help);
  // The --json flag of a command that reports. `fields` lists those of its object, for the help.
  Usage& json_flag(bool& target, const std::string& fields);
  // A paragraph of the finer rules, which the help gives after the options.
  Usage& note(std::string paragraph);
  Usage& add(Parameter parameter);
  Usage& example(std::string comment, std::string arguments);

  // Stores `words`, which follow the subcommand's name, in the parameters' targets.
  absl::Status parse(const std::vector<std::string>& words) const;

  // The text of --help.
  std::string help() const;
  // "tfckpt ls [OPTIONS] PATH".
  std::string synopsis() const;
  // Its comment and its command, each after `indent`.
  std::string text_of(const Example& example, const std::string& indent) const;

  std::string name;
  std::string summary;
  std::string details;
  std::vector<Parameter> parameters;
  std::vector<std::string> notes;
  std::vector<Example> examples;
};

inline constexpr char kMainSynopsis[] = "tfckpt COMMAND [OPTIONS] ARGUMENTS";
inline constexpr char kPurpose[] = "Look into, check and convert TensorFlow checkpoints";
inline constexpr char kCommonRules[] =
    "A checkpoint is named by its prefix, one of its files, a training directory (for the latest) "
    "or a SavedModel directory. The exit status is 0 on success, 1 when verify finds damage or "
    "diff a difference, and 2 for any other error. Errors, warnings and progress go to standard "
    "error. "
    "Control characters and bytes that are not UTF-8 are shown as escapes, except by inspect and "
    "latest when their output is not a terminal. --json prints one object in ASCII, with \\xNN for "
    "a byte that is not UTF-8, and \"NaN\", \"Infinity\" and \"-Infinity\" for those numbers.";

// The option that every command has, and those that stand in place of a command. They only
// describe: run() acts on them.
Parameter help_option();
std::vector<Parameter> main_options();

// The text of `tfckpt --help`.
std::string overview(const std::vector<Usage>& commands);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_USAGE_H_
