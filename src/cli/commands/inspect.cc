#include "tfckpt/inspect.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "cli/commands.h"
#include "cli/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

absl::Status set_print_option(const std::string& word, PrintOptions& options) {
  using Mode = PrintOptions::FloatMode;
  const std::map<std::string, int64_t*> numbers = {{"precision", &options.precision},
                                                   {"threshold", &options.threshold},
                                                   {"edgeitems", &options.edgeitems},
                                                   {"linewidth", &options.linewidth}};
  const std::map<std::string, Mode> modes = {{"maxprec", Mode::kMaxPrec},
                                             {"maxprec_equal", Mode::kMaxPrecEqual},
                                             {"fixed", Mode::kFixed},
                                             {"unique", Mode::kUnique}};
  const auto expect = [&word](bool met, const std::string& what) {
    return met ? absl::OkStatus() : absl::InvalidArgumentError(quote(word) + ": expected " + what);
  };
  const size_t equals = word.find('=');
  TFCKPT_RETURN_IF_ERROR(expect(equals != std::string::npos, "KEY=VALUE"));
  const std::string key = word.substr(0, equals);
  const std::string value = word.substr(equals + 1);

  if (numbers.count(key) > 0) return expect(absl::SimpleAtoi(value, numbers.at(key)), "an integer");
  if (key == "suppress") return expect(absl::SimpleAtob(value, &options.suppress), "true or false");
  if (key == "legacy") {
    bool legacy = true;
    return expect(absl::SimpleAtob(value, &legacy) && !legacy, "false");
  }
  if (key == "sign") {
    TFCKPT_RETURN_IF_ERROR(expect(value == "-" || value == "+" || value == " ", "-, + or a space"));
    options.sign = value[0];
  } else if (key == "floatmode") {
    TFCKPT_RETURN_IF_ERROR(
        expect(modes.count(value) > 0, "maxprec, maxprec_equal, fixed or unique"));
    options.floatmode = modes.at(value);
  } else {
    TFCKPT_RETURN_IF_ERROR(expect(key == "nanstr" || key == "infstr",
                                  "precision, threshold, edgeitems, linewidth, suppress, nanstr, "
                                  "infstr, sign or floatmode as the key"));
    (key == "nanstr" ? options.nanstr : options.infstr) = value;
  }
  return absl::OkStatus();
}

class InspectCommand final : public Command {
 public:
  Usage usage() override {
    return Usage("inspect", "Print a checkpoint as TensorFlow's inspect_checkpoint does",
                 "It takes the same flags and prints the same text, except that errors go to "
                 "standard error, and V1 and partitioned tensors are listed once each, in order.")
        .argument("PATH", paths_, "The same as --file_name.", Arity::kOptional)
        .option("--file_name", "PATH", paths_, "The checkpoint.")
        .option("--tensor_name", "NAME", tensor_name_, "Print this tensor's values.")
        .add(switch_parameter("--all_tensors", all_tensors_, "Print every tensor's values."))
        .add(switch_parameter("--all_tensor_names", all_tensor_names_, "Print every name."))
        .option("--count_exclude_pattern", "REGEX", options_.count_exclude_pattern,
                "Leave the tensors that match out of the total.")
        .add({"--printoptions", "KEY=VALUE",
              "NumPy's precision, threshold, edgeitems, linewidth, suppress, nanstr, infstr, sign "
              "and floatmode.",
              Arity::kList,
              [this](const std::string& word) {
                return word.empty() ? absl::OkStatus() : set_print_option(word, options_.print);
              }})
        .note(
            "The text is that of TensorFlow 2.19 with NumPy 2.1. An error, such as a missing "
            "tensor, exits with 2, where TensorFlow exits with 0. REGEX has ECMAScript's syntax "
            "and may start with (?i), but has no look-behind or back-references.")
        .example("Names, dtypes and shapes.", "--file_name=runs/mnist/model.ckpt-900")
        .example("All of one tensor, to three places.",
                 "runs/mnist --tensor_name=dense/kernel \\\n"
                 "      --printoptions threshold=100000 precision=3");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    if (paths_.size() != 1 || paths_[0].empty()) {
      return absl::InvalidArgumentError(
          paths_.size() > 1 ? "expected one checkpoint, but got " + quote_list(paths_)
                            : "name a checkpoint with --file_name\nSee `tfckpt inspect --help`.");
    }
    options_.out = &console.out();
    if (console.terminals().out) options_.format_name = printable;
    TFCKPT_RETURN_IF_ERROR(print_tensors_in_checkpoint_file(paths_[0], tensor_name_, all_tensors_,
                                                            all_tensor_names_, options_));
    return Exit::kSuccess;
  }

 private:
  // A flag that may be followed by true or false. Another word after it is the path.
  Parameter switch_parameter(const char* name, bool& target, const char* help) {
    return {name, "BOOL", help, Arity::kOptional, [this, &target](const std::string& word) {
              if (!absl::SimpleAtob(word, &target)) {
                target = true;
                if (!word.empty()) paths_.push_back(word);
              }
              return absl::OkStatus();
            }};
  }

  std::vector<std::string> paths_;
  std::string tensor_name_;
  bool all_tensors_ = false;
  bool all_tensor_names_ = false;
  InspectOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace tfckpt::cli
