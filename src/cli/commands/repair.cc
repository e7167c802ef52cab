#include <memory>
#include <optional>
#include <string>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/text.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

class RepairCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage("repair", "Rebuild a lost or garbled state file",
                "It lists the complete checkpoints on disk. It deletes nothing, leaves a sound "
                "state file as it is, and fails while a Saver owns the directory.");
    usage.argument("DIR", directory_, "A training directory.");
    add_latest_filename_option(usage, options_);
    return usage.json_flag(json_, "rebuilt and latest")
        .example("So that TensorFlow finds a downloaded checkpoint.", "downloads/bert");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    TFCKPT_ASSIGN_OR_RETURN(const std::optional<uint64_t> before, state_file_identity());
    TFCKPT_ASSIGN_OR_RETURN(const std::string latest,
                            repair_checkpoint_state(directory_, options_));
    TFCKPT_ASSIGN_OR_RETURN(const std::optional<uint64_t> after, state_file_identity());
    const bool rebuilt = after != before;
    if (json_) {
      Json::object().set("rebuilt", rebuilt).set("latest", latest).print(console.out());
    } else {
      console.out() << (rebuilt ? "Rebuilt the state file" : "Nothing to repair")
                    << "; the latest checkpoint is " << printable(latest) << "\n";
    }
    return Exit::kSuccess;
  }

 private:
  // It changes when the file is replaced.
  absl::StatusOr<std::optional<uint64_t>> state_file_identity() const {
    const std::string path = internal::join_path(directory_, options_.latest_filename);
    const auto info = internal::file_system_for(path)->stat(path);
    if (internal::is_store_failure(path, info.status())) return info.status();
    return info.ok() ? std::optional(info->inode) : std::nullopt;
  }

  std::string directory_;
  DirectoryOptions options_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_repair_command() { return std::make_unique<RepairCommand>(); }

}  // namespace tfckpt::cli
