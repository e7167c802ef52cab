#include "common/flags.h"

#include <algorithm>
#include <cstdio>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "tfckpt/status_macros.h"

namespace example {
namespace {

std::string value_of(const Flag& flag) {
  if (const auto* text = std::get_if<std::string*>(&flag.value)) return **text;
  return std::to_string(**std::get_if<int64_t*>(&flag.value));
}

absl::Status set_flag(const Flag& flag, const std::string& value) {
  if (const auto* text = std::get_if<std::string*>(&flag.value)) {
    **text = value;
    return absl::OkStatus();
  }
  int64_t* number = *std::get_if<int64_t*>(&flag.value);
  if (absl::SimpleAtoi(value, number) && *number >= flag.minimum) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s takes a whole number of at least %d, not \"%s\"", flag.name, flag.minimum, value));
}

absl::Status parse_flags(const std::vector<std::string>& words, const std::vector<Flag>& flags) {
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    const std::string name = words[i].substr(0, equals);
    const auto flag =
        std::find_if(flags.begin(), flags.end(), [&](const Flag& f) { return f.name == name; });
    if (flag == flags.end()) return absl::InvalidArgumentError("unknown option " + name);
    if (equals != std::string::npos) {
      TFCKPT_RETURN_IF_ERROR(set_flag(*flag, words[i].substr(equals + 1)));
    } else if (++i < words.size() && words[i].rfind("--", 0) != 0) {
      TFCKPT_RETURN_IF_ERROR(set_flag(*flag, words[i]));
    } else {
      return absl::InvalidArgumentError(name + " needs a value");
    }
  }
  for (const Flag& flag : flags) {
    if (value_of(flag).empty() && !flag.optional) {
      return absl::InvalidArgumentError(flag.name + " is required");
    }
  }
  return absl::OkStatus();
}

}  // namespace

int run_main(int argc, char** argv, const std::string& about, const std::vector<Flag>& flags,
             const std::function<absl::Status()>& body) {
  std::string usage = about + "\n\n";
  for (const Flag& flag : flags) {
    const std::string value = value_of(flag);
    const char* const without_default = flag.optional ? "optional" : "required";
    absl::StrAppendFormat(&usage, "  %-14s %s (%s)\n", flag.name, flag.help,
                          value.empty() ? without_default : "default: " + value);
  }

  const std::vector<std::string> words(argv + 1, argv + argc);
  if (std::find(words.begin(), words.end(), "--help") != words.end()) {
    absl::PrintF("%s", usage);
    return 0;
  }
  if (const absl::Status status = parse_flags(words, flags); !status.ok()) {
    absl::FPrintF(stderr, "error: %s\n\n%s", status.message(), usage);
    return 2;
  }

  // Progress shows at once through a pipe too, and survives a kill.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  const absl::Status status = body();
  if (!status.ok()) absl::FPrintF(stderr, "error: %s\n", status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace example
