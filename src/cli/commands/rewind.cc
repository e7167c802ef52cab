#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/run_checkpoints.h"
#include "cli/text.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

class RewindCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage(
        "rewind", "Make an earlier checkpoint the one to resume from",
        "It deletes nothing: the later ones are left behind on disk. It fails while a Saver "
        "owns the directory, and in a bucket it stops that Saver.");
    usage.argument("DIR", directory_, "A training directory.")
        .argument("STEP", step_, "The step to go back to.", Arity::kOptional)
        .flag("--last-finite", last_finite_,
              "Go back to the last checkpoint before the run went NaN.");
    add_latest_filename_option(usage, options_);
    return usage.json_flag(json_, "latest")
        .example("Train again from step 600.", "runs/mnist 600")
        .example("After the loss has blown up.", "runs/mnist --last-finite");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    if (step_.has_value() == last_finite_)
      return absl::InvalidArgumentError("give either a STEP or --last-finite");
    TFCKPT_ASSIGN_OR_RETURN(const std::string latest,
                            step_ ? checkpoint_of_step(directory_, *step_, options_)
                                  : last_finite_checkpoint(directory_, options_));
    TFCKPT_RETURN_IF_ERROR(rewind_to_checkpoint(latest, options_));
    if (json_) {
      Json::object().set("latest", latest).print(console.out());
    } else {
      console.out() << "The run will resume from " << printable(latest) << "\n";
    }
    return Exit::kSuccess;
  }

 private:
  std::string directory_;
  std::optional<int64_t> step_;
  bool last_finite_ = false;
  DirectoryOptions options_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_rewind_command() { return std::make_unique<RewindCommand>(); }

}  // namespace tfckpt::cli
