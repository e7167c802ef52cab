#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/tensor_list.h"
#include "cli/verdict.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/resolve_prefix.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

class VerifyCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage("verify", "Check every checksum, and name every damaged tensor",
                "It exits with 1 if it finds damage. Given a directory, it checks the checkpoint "
                "that the state file calls the latest, and never falls back to an older one.");
    usage.argument("PATH", path_, kCheckpointHelp)
        .flag("--finite", finite_, "Also fail on NaN and infinity.")
        .flag("-a,--all", all_, "Check every checkpoint in the directory PATH.");
    add_latest_filename_option(usage, directory_options_);
    return usage
        .note(
            "A garbled state file counts as damage. A tensor that cannot be read for another "
            "reason, such as an I/O error, is listed as unchecked, and the exit status is then 2 "
            "unless there is damage too. Safetensors has no checksums, so only its structure is "
            "checked.")
        .json_flag(
            json_,
            "ok and checkpoints (path, ok, tensors, bytes, problems (tensor, kind, message))")
        .example("Did the download arrive whole?", "bert/bert_model.ckpt")
        .example("When did the run diverge?", "runs/mnist --all --finite");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    TFCKPT_ASSIGN_OR_RETURN(const std::string directory, find_run_directory());
    if (all_ && directory.empty()) {
      return absl::InvalidArgumentError("--all takes a directory, and " + path_ + " is none");
    }
    TFCKPT_RETURN_IF_ERROR(directory.empty() ? check_path(console) : check_run(directory, console));

    bool found = false;
    bool unchecked = false;
    for (const Verdict& verdict : verdicts_) {
      for (const Verdict::Problem& problem : verdict.problems) {
        (problem.kind == Verdict::Problem::kUnchecked ? unchecked : found) = true;
      }
    }
    if (json_) {
      Json::object()
          .set("ok", !found && !unchecked)
          .set("checkpoints", Json::array_of(verdicts_, &Verdict::to_json))
          .print(console.out());
    }
    if (!found && unchecked) return absl::UnavailableError("not everything could be checked");
    return found ? Exit::kFinding : Exit::kSuccess;
  }

 private:
  // Empty unless the path is a directory or a state file, whose name it then notes.
  absl::StatusOr<std::string> find_run_directory() {
    constexpr uint64_t kLargestLikelyStateFile = 1 << 20;
    const absl::StatusOr<FileInfo> info = internal::file_system_for(path_)->stat(path_);
    if (internal::is_store_failure(path_, info.status())) return info.status();
    if (!info.ok()) return "";
    if (info->is_directory) return path_;
    std::string directory = parent_directory();
    const std::string name = internal::base_name(path_);
    if (name != directory_options_.latest_filename &&
        (info->size > kLargestLikelyStateFile || !get_checkpoint_state(directory, name).ok())) {
      return "";
    }
    directory_options_.latest_filename = name;
    return directory;
  }

  std::string parent_directory() const {
    return internal::or_current(internal::directory_name(path_));
  }

  // Whether the path is the prefix of any data file.
  bool has_data() const {
    const std::string start = internal::base_name(path_) + ".data-";
    const auto names = internal::file_system_for(path_)->list(parent_directory());
    return names.ok() && std::any_of(names->begin(), names->end(), [&](const std::string& name) {
             return absl::StartsWith(name, start);
           });
  }

  // A path that leads nowhere is a mistake rather than damage.
  absl::Status check_path(Console& console) {
    const absl::StatusOr<TensorList> file = TensorList::open(path_);
    const bool damaged =
        absl::IsDataLoss(file.status()) || (absl::IsNotFound(file.status()) && has_data());
    if (!file.ok() && !damaged) return file.status();
    report(file.ok() ? Verdict::of(*file, finite_, console)
                     : Verdict::of_failure(path_, file.status()),
           console);
    return absl::OkStatus();
  }

  absl::Status check_run(const std::string& directory, Console& console) {
    const std::string& state_name = directory_options_.latest_filename;
    const absl::Status state = get_checkpoint_state(directory, state_name).status();
    if (absl::IsDataLoss(state)) {
      report(Verdict::of_failure(internal::join_path(directory, state_name), state), console);
    } else if (!state.ok() && !absl::IsNotFound(state)) {
      return state;
    }
    for (const size_t before = verdicts_.size(); verdicts_.size() == before;) {
      TFCKPT_ASSIGN_OR_RETURN(const Listing listing, list_run(directory));
      if (listing.prefixes.empty()) {
        return verdicts_.empty() ? check_path(console) : absl::OkStatus();
      }
      TFCKPT_RETURN_IF_ERROR(check_listed(directory, listing, console));
    }
    return absl::OkStatus();
  }

  struct Listing {
    std::vector<std::string> prefixes;
    // For each of them, why it did not open while it was listed; OK if it did, or was not tried.
    std::map<std::string, absl::Status> failures;

    void add(const std::string& prefix, const absl::Status& failure = absl::OkStatus()) {
      prefixes.push_back(prefix);
      failures[prefix] = failure;
    }
  };

  // A trainer may prune a checkpoint before its turn comes, and that is no damage. Only a failure
  // that is news calls for another listing, since each one looks at every checkpoint.
  absl::Status check_listed(const std::string& directory, const Listing& listing,
                            Console& console) {
    Listing newest = listing;
    for (const std::string& prefix : listing.prefixes) {
      const auto known = newest.failures.find(prefix);
      if (known == newest.failures.end()) continue;
      if (!known->second.ok()) {
        report(Verdict::of_failure(prefix, known->second), console);
        continue;
      }
      const absl::StatusOr<TensorList> file = TensorList::open(prefix);
      if (file.ok()) {
        report(Verdict::of(*file, finite_, console), console);
        continue;
      }
      TFCKPT_ASSIGN_OR_RETURN(newest, list_run(directory));
      if (newest.failures.count(prefix) > 0) {
        report(Verdict::of_failure(prefix, file.status()), console);
      }
    }
    return absl::OkStatus();
  }

  // The checkpoints to check. One that the state file calls the latest counts even if it is gone.
  absl::StatusOr<Listing> list_run(const std::string& directory) const {
    const std::string& state_name = directory_options_.latest_filename;
    Listing listing;
    if (all_) {
      TFCKPT_ASSIGN_OR_RETURN(const auto checkpoints,
                              list_checkpoints(directory, directory_options_));
      for (const CheckpointInfo& info : checkpoints) {
        // One that opens has a size, and its tensors are checked even if it is incomplete.
        listing.add(info.prefix, info.bytes == 0 ? info.status : absl::OkStatus());
      }
    } else if (const auto state = get_checkpoint_state(directory, state_name); state.ok()) {
      listing.add(state->model_checkpoint_path);
    } else if (internal::is_store_failure(directory, state.status())) {
      return state.status();
    } else {
      // The final slash keeps a checkpoint that is called like the directory from being taken.
      const absl::StatusOr<std::string> latest = internal::resolve_prefix(
          *internal::file_system_for(directory), internal::join_path(directory, ""), state_name);
      if (latest.ok()) listing.add(*latest);
      if (!latest.ok() && !internal::is_damage(latest.status())) return latest.status();
    }
    return listing;
  }

  void report(Verdict verdict, Console& console) {
    if (!json_) verdict.print(console.out());
    verdicts_.push_back(std::move(verdict));
  }

  std::string path_;
  bool finite_ = false;
  bool all_ = false;
  DirectoryOptions directory_options_;
  bool json_ = false;

  std::vector<Verdict> verdicts_;
};

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace tfckpt::cli
