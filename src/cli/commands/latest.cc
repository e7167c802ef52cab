#include <memory>
#include <optional>
#include <string>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/text.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

class LatestCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage("latest", "Print the prefix of a run's newest checkpoint, or its best",
                "A checkpoint with a missing or short file is passed over, with a warning.");
    usage.argument("DIR", directory_, "A training directory.")
        .option("--lowest", "METRIC", lowest_, "Instead, the one where this metric is lowest.")
        .option("--highest", "METRIC", highest_, "Instead, the one where it is highest.");
    add_latest_filename_option(usage, options_);
    return usage.json_flag(json_, "prefix")
        .example("For a script.", "runs/mnist")
        .example("The best so far.", "runs/mnist --highest accuracy");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    TFCKPT_ASSIGN_OR_RETURN(const std::string prefix, find_prefix());
    if (json_) {
      Json::object().set("prefix", prefix).print(console.out());
    } else {
      console.out() << (console.terminals().out ? printable(prefix) : prefix) << "\n";
    }
    return Exit::kSuccess;
  }

 private:
  absl::StatusOr<std::string> find_prefix() const {
    if (lowest_ && highest_)
      return absl::InvalidArgumentError("give --lowest or --highest, not both");
    if (lowest_) return best_checkpoint(directory_, *lowest_, Best::kLowest, options_);
    if (highest_) return best_checkpoint(directory_, *highest_, Best::kHighest, options_);
    return latest_checkpoint(directory_, options_.latest_filename);
  }

  std::string directory_;
  std::optional<std::string> lowest_;
  std::optional<std::string> highest_;
  DirectoryOptions options_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_latest_command() { return std::make_unique<LatestCommand>(); }

}  // namespace tfckpt::cli
