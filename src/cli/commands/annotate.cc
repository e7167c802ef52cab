#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/json.h"
#include "cli/run_checkpoints.h"
#include "cli/text.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

absl::Status store_metric(const std::string& word, Metrics& metrics) {
  const size_t equals = word.rfind('=');
  double value = 0;
  if (equals == 0 || equals == std::string::npos ||
      !absl::SimpleAtod(word.substr(equals + 1), &value)) {
    return absl::InvalidArgumentError(
        absl::StrCat(quote(word), " is not a name and a number, as in accuracy=0.93"));
  }
  if (metrics.emplace(word.substr(0, equals), value).second) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(quote(word.substr(0, equals)), " is given twice"));
}

class AnnotateCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage("annotate", "Record an evaluator's metrics for a checkpoint",
                "A Saver's keep_best goes by them from its next save. It is safe to run beside "
                "training, and fails if the checkpoint has been given up already.");
    usage.argument("DIR", directory_, "A training directory.")
        .argument("STEP", step_, "The checkpoint's step.")
        .argument("NAME=VALUE", words_, "A metric. It replaces an earlier one of that name.",
                  Arity::kList)
        .flag("--pin", pin_, "Also keep the checkpoint from being pruned.");
    add_latest_filename_option(usage, options_);
    return usage.json_flag(json_, "path, metrics and pin")
        .example("After evaluating step 900.", "runs/mnist 900 accuracy=0.93 val_loss=0.21");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    Annotation annotation{{}, pin_};
    for (const std::string& word : words_)
      TFCKPT_RETURN_IF_ERROR(store_metric(word, annotation.metrics));
    if (words_.empty() && !pin_) return absl::InvalidArgumentError("give a NAME=VALUE, or --pin");
    TFCKPT_ASSIGN_OR_RETURN(const std::string path,
                            checkpoint_of_step(directory_, step_, options_));
    TFCKPT_RETURN_IF_ERROR(annotate_checkpoint(path, annotation, options_));

    Json metrics = Json::object();
    std::string text = "Annotated " + path + ":";
    for (const auto& [name, value] : annotation.metrics) {
      metrics.set(name, value);
      absl::StrAppend(&text, " ", name, "=", format_number(value));
    }
    if (json_) {
      Json::object()
          .set("path", path)
          .set("metrics", std::move(metrics))
          .set("pin", pin_)
          .print(console.out());
    } else {
      console.out() << printable(text) << (pin_ ? " pinned" : "") << "\n";
    }
    return Exit::kSuccess;
  }

 private:
  std::string directory_;
  int64_t step_ = 0;
  std::vector<std::string> words_;
  bool pin_ = false;
  DirectoryOptions options_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_annotate_command() { return std::make_unique<AnnotateCommand>(); }

}  // namespace tfckpt::cli
