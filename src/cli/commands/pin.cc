#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/run_checkpoints.h"
#include "cli/text.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/resolve_prefix.h"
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
                "Only tfckpt's Saver knows of pins. It is safe to run beside training, and fails "
                "if the checkpoint has been given up already.");
    usage.argument("PATH", path_, "A checkpoint, or a training directory for its latest.")
        .argument("STEP", step_, "With a directory: the checkpoint of this step.",
                  Arity::kOptional);
    add_latest_filename_option(usage, options_);
    return usage.json_flag(json_, pin_ ? "path and pinned" : "path, pinned and kept_because")
        .example("By its prefix.", "runs/mnist/model.ckpt-900")
        .example("By its step.", "runs/mnist 900");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    TFCKPT_ASSIGN_OR_RETURN(const std::string path, find_checkpoint());
    TFCKPT_RETURN_IF_ERROR(pin_ ? pin_checkpoint(path, options_)
                                : unpin_checkpoint(path, options_));
    const std::vector<std::string> reasons = what_else_keeps(path);
    if (json_) {
      Json json = Json::object().set("path", path).set("pinned", pin_);
      if (!pin_) json.set("kept_because", Json::array_of(reasons));
      json.print(console.out());
    } else {
      console.out() << (pin_ ? "Pinned " : "Unpinned ") << printable(path)
                    << (reasons.empty() ? "" : "; it is still kept: ")
                    << printable(absl::StrJoin(reasons, ", ")) << "\n";
    }
    return Exit::kSuccess;
  }

 private:
  absl::StatusOr<std::string> find_checkpoint() const {
    if (step_) return checkpoint_of_step(path_, *step_, options_);
    const absl::StatusOr<FileInfo> info = internal::file_system_for(path_)->stat(path_);
    if (!info.ok() || !info->is_directory) return path_;
    absl::StatusOr<std::string> latest = latest_checkpoint(path_, options_.latest_filename);
    if (!absl::IsNotFound(latest.status())) return latest;
    return absl::NotFoundError(path_ + " is not a training directory with a checkpoint in it");
  }

  // None if it is pinned, which needs no explaining, or if the run cannot be listed.
  std::vector<std::string> what_else_keeps(const std::string& path) const {
    if (pin_) return {};
    const std::string prefix =
        internal::resolve_prefix(*internal::file_system_for(path), path, options_.latest_filename)
            .value_or(path);
    const auto checkpoints = list_checkpoints(internal::directory_name(prefix), options_);
    if (!checkpoints.ok()) return {};
    for (const CheckpointInfo& info : *checkpoints) {
      if (internal::base_name(info.prefix) == internal::base_name(prefix)) return info.kept_because;
    }
    return {};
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
