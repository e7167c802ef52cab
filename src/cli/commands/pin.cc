#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/text.h"
#include "io/files.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// `pin` and `unpin`.
class PinCommand final : public Command {
 public:
  explicit PinCommand(bool pin) : pin_(pin) {}

  Usage usage() override {
    Usage usage(pin_ ? "pin" : "unpin",
                pin_ ? "Keep a checkpoint from being pruned" : "Let a pinned checkpoint be pruned",
                "Only tfckpt's Saver knows of pins. This fails while one owns the directory.");
    usage.argument("PATH", path_, "A checkpoint, or a training directory for its latest.")
        .argument("STEP", step_, "With a directory: the checkpoint of this step.",
                  Arity::kOptional);
    add_latest_filename_option(usage, options_);
    return usage.json_flag(json_)
        .example("By its prefix.", "runs/mnist/model.ckpt-900")
        .example("By its step.", "runs/mnist 900");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    TFCKPT_ASSIGN_OR_RETURN(const std::string path, find_checkpoint());
    TFCKPT_RETURN_IF_ERROR(pin_ ? pin_checkpoint(path, options_)
                                : unpin_checkpoint(path, options_));
    if (json_) {
      Json::object().set("path", path).set("pinned", pin_).print(console.out());
    } else {
      console.out() << (pin_ ? "Pinned " : "Unpinned ") << printable(path) << "\n";
    }
    return Exit::kSuccess;
  }

 private:
  absl::StatusOr<std::string> find_checkpoint() const {
    if (step_) return checkpoint_of_step(*step_);
    const absl::StatusOr<FileInfo> info = internal::file_system_for(path_)->stat(path_);
    if (!info.ok() || !info->is_directory) return path_;
    absl::StatusOr<std::string> latest = latest_checkpoint(path_, options_.latest_filename);
    if (!absl::IsNotFound(latest.status())) return latest;
    return absl::NotFoundError(path_ + " is not a training directory with a checkpoint in it");
  }

  absl::StatusOr<std::string> checkpoint_of_step(int64_t step) const {
    TFCKPT_ASSIGN_OR_RETURN(const auto checkpoints, list_checkpoints(path_, options_));
    std::vector<std::string> matches;
    for (const CheckpointInfo& info : checkpoints) {
      if (info.step == step) matches.push_back(info.prefix);
    }
    if (matches.size() == 1) return matches[0];
    return absl::NotFoundError(
        matches.empty()
            ? absl::StrCat(path_, " has no checkpoint of step ", step, "; see `tfckpt history`")
            : absl::StrCat("name one of the checkpoints of step ", step, ": ",
                           quote_list(matches)));
  }

  const bool pin_;
  std::string path_;
  std::optional<int64_t> step_;
  DirectoryOptions options_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_pin_command() { return std::make_unique<PinCommand>(true); }
std::unique_ptr<Command> make_unpin_command() { return std::make_unique<PinCommand>(false); }

}  // namespace tfckpt::cli
