#include "cli/run.h"

#include <algorithm>
#include <exception>
#include <memory>
#include <new>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/man_page.h"
#include "cli/text.h"
#include "tfckpt/log.h"
#include "tfckpt/version.h"

namespace tfckpt::cli {
namespace {

bool is_help_flag(const std::string& word) { return word == "-h" || word == "--help"; }

absl::StatusOr<Exit> run_command(Command& command, const Usage& usage,
                                 const std::vector<std::string>& words, Console& console) {
  if (std::any_of(words.begin(), std::find(words.begin(), words.end(), "--"), is_help_flag)) {
    console.out() << usage.help();
    return Exit::kSuccess;
  }
  if (const absl::Status status = usage.parse(words); !status.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(status.message(), "\nSee `tfckpt ", usage.name, " --help`."));
  }
  try {
    return command.run(console);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

absl::StatusOr<Exit> dispatch(std::vector<std::string> words, Console& console) {
  if (words.size() == 2 && words[0] == "help") words = {words[1], "--help"};
  const std::string first = words.empty() ? "" : words[0];
  if (first == "--version") {
    console.out() << "tfckpt " TFCKPT_VERSION_STRING "\n";
    return Exit::kSuccess;
  }
  std::vector<Usage> usages;
  std::vector<std::string> names;
  for (const std::unique_ptr<Command>& command : all_commands()) {
    const Usage& usage = usages.emplace_back(command->usage());
    if (usage.name == first) {
      return run_command(*command, usage, {words.begin() + 1, words.end()}, console);
    }
    names.push_back(usage.name);
  }
  if (first == "--man") {
    console.out() << man_page(usages);
    return Exit::kSuccess;
  }
  if (first == "--complete" && words.size() > 1) {
    words.resize(4);
    console.out() << complete(usages, words[1], words[2], words[3]);
    return Exit::kSuccess;
  }
  if (first == "help" || is_help_flag(first)) {
    console.out() << overview(usages);
    return Exit::kSuccess;
  }
  return absl::InvalidArgumentError(
      absl::StrCat(words.empty() ? "no command given" : quote(first) + " is not a command",
                   "\nCommands: ", absl::StrJoin(names, ", "), "\nSee `tfckpt --help`."));
}

}  // namespace

Exit run(const std::vector<std::string>& words, Console& console) {
  const LogSink previous = set_log_sink([&console](LogLevel level, std::string_view message) {
    level == LogLevel::kInfo ? console.note(message) : console.warn(message);
  });
  absl::StatusOr<Exit> exit = dispatch(words, console);
  set_log_sink(previous);

  if (!console.out().flush() && exit.ok()) {
    exit = absl::UnavailableError("cannot write to standard output");
  }
  if (exit.ok()) return *exit;
  console.error(std::string(exit.status().message()));
  return Exit::kError;
}

}  // namespace tfckpt::cli
