#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "cli/files/streams.h"
#include "cli/files/tensor_file.h"
#include "cli/json.h"
#include "cli/progress.h"
#include "cli/text.h"
#include "cli/values/numbers.h"
#include "cli/values/statistics.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

constexpr char kDamaged[] = "damaged";
constexpr char kNonFinite[] = "non-finite";
// It could not be read, for a reason that says nothing about the content.
constexpr char kUnchecked[] = "unchecked";

struct Problem {
  // None if the file as a whole is affected.
  std::optional<std::string> tensor;
  std::string kind;
  std::string message;
};

struct Verdict {
  std::string path;
  std::string format;
  uint64_t tensors = 0;
  uint64_t bytes = 0;
  std::vector<Problem> problems;

  void add(std::optional<std::string> tensor, const absl::Status& status) {
    if (status.ok()) return;
    const bool damaged = absl::IsDataLoss(status) || absl::IsNotFound(status);
    problems.push_back(
        {std::move(tensor), damaged ? kDamaged : kUnchecked, std::string(status.message())});
  }

  void print(std::ostream& out) const {
    out << printable(path) << ": ";
    if (problems.empty()) {
      out << "OK (" << count_of(tensors, "tensor") << ", " << format_bytes(bytes)
          << (format == "safetensors" ? "; the format has no checksums)\n" : ")\n");
    } else if (problems[0].tensor) {
      out << "FAILED (" << problems.size() << " of " << count_of(tensors, "tensor") << ")\n";
    } else {
      out << "FAILED\n";
    }
    for (const Problem& problem : problems) {
      out << "  " << problem.kind << (problem.tensor ? " " + printable(*problem.tensor) : "")
          << ": " << printable(problem.message) << "\n";
    }
  }

  Json to_json() const {
    Json list = Json::array();
    for (const Problem& problem : problems) {
      list.push(Json::object()
                    .set("tensor", problem.tensor)
                    .set("kind", problem.kind)
                    .set("message", problem.message));
    }
    return Json::object()
        .set("path", path)
        .set("ok", problems.empty())
        .set("tensors", tensors)
        .set("bytes", bytes)
        .set("problems", std::move(list));
  }
};

class VerifyCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage("verify", "Check every checksum, and name every damaged tensor",
                "It exits with 1 if it finds damage. Given a directory, it checks the checkpoint "
                "that the state file calls the latest, and never falls back to an older one.");
    usage.argument("PATH", path_, kTensorFileHelp)
        .flag("--finite", finite_, "Also fail on NaN and infinity.")
        .flag("-a,--all", all_, "Check every checkpoint in the directory PATH.");
    add_latest_filename_option(usage, directory_options_);
    return usage.json_flag(json_)
        .example("Did the download arrive whole?", "bert/bert_model.ckpt")
        .example("When did the run diverge?", "runs/mnist --all --finite");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    console_ = &console;
    TFCKPT_RETURN_IF_ERROR(check_path());
    bool found = false;
    bool unchecked = false;
    Json list = Json::array();
    for (const Verdict& verdict : verdicts_) {
      for (const Problem& problem : verdict.problems) {
        (problem.kind == kUnchecked ? unchecked : found) = true;
      }
      list.push(verdict.to_json());
    }
    if (json_) {
      Json::object()
          .set("ok", !found && !unchecked)
          .set("checkpoints", std::move(list))
          .print(console.out());
    }
    if (!found && unchecked) return absl::UnavailableError("not everything could be checked");
    return found ? Exit::kFinding : Exit::kSuccess;
  }

 private:
  absl::Status check_path() {
    const absl::StatusOr<FileInfo> info = posix_file_system()->stat(path_);
    if (all_ && !(info.ok() && info->is_directory)) {
      return absl::InvalidArgumentError("--all takes a directory, and " + path_ + " is none");
    }
    const auto [directory, latest_filename] = find_run(info);
    if (directory.empty()) return check_file(path_, /*must_exist=*/false);

    const auto state = get_checkpoint_state(directory, latest_filename);
    if (absl::IsDataLoss(state.status())) {
      report_failure(directory + "/" + latest_filename, state.status());
    } else if (!state.ok() && !absl::IsNotFound(state.status())) {
      return state.status();
    }
    if (all_) {
      TFCKPT_ASSIGN_OR_RETURN(const auto checkpoints, list_checkpoints(path_, directory_options_));
      for (const CheckpointInfo& checkpoint : checkpoints) {
        TFCKPT_RETURN_IF_ERROR(check_file(checkpoint.prefix, /*must_exist=*/true));
      }
      if (!checkpoints.empty()) return absl::OkStatus();
    }
    if (state.ok()) return check_file(state->model_checkpoint_path, /*must_exist=*/true);
    // With no state file to go by, the newest is the one with the highest step.
    const auto checkpoints = list_checkpoints(directory, directory_options_);
    const bool any = checkpoints.ok() && !checkpoints->empty();
    return check_file(any ? checkpoints->back().prefix : path_, /*must_exist=*/!verdicts_.empty());
  }

  // The directory and state file that the path stands for; none if it names a checkpoint.
  std::pair<std::string, std::string> find_run(const absl::StatusOr<FileInfo>& info) const {
    const std::string& name = directory_options_.latest_filename;
    if (!info.ok()) return {};
    if (info->is_directory) return {path_, name};
    const size_t start = path_.rfind('/') + 1;
    if (path_.substr(start) != name) return {};
    return {start == 0 ? "." : path_.substr(0, start), name};
  }

  // A checkpoint that must exist and does not is damage; any other is a mistaken path.
  absl::Status check_file(const std::string& path, bool must_exist) {
    const absl::StatusOr<TensorFile> file = open_tensor_file(path);
    if (!file.ok()) {
      if (!must_exist && !absl::IsDataLoss(file.status())) return file.status();
      report_failure(path, file.status());
      return absl::OkStatus();
    }
    Verdict verdict{file->path, file->format, file->tensors.size(), total_bytes(file->tensors), {}};
    {
      Progress progress(*console_, "Verifying", verdict.bytes);
      for (const LazyTensor& tensor : file->tensors) {
        verdict.add(tensor.name, check_tensor(*file, tensor, progress, verdict));
      }
    }
    report(std::move(verdict));
    return absl::OkStatus();
  }

  absl::Status check_tensor(const TensorFile& file, const LazyTensor& tensor, Progress& progress,
                            Verdict& verdict) const {
    const bool streams = dtype_size(tensor.dtype) > 0 && tensor.count() > 0;
    if (file.checkpoint && !streams) {
      TFCKPT_RETURN_IF_ERROR(file.checkpoint->verify(tensor.name));
      return progress.advance(tensor.bytes);
    }
    TFCKPT_RETURN_IF_ERROR(tensor.readable);
    if (holds_strings(tensor.dtype)) return tensor.load().status();
    if (!finite_ || !is_inexact(tensor.dtype)) {
      return drain(tensor, [&progress](Bytes chunk) { return progress.advance(chunk.size()); });
    }
    LazyTensor parts = tensor;
    if (is_complex(tensor.dtype)) parts.shape.push_back(2);
    parts.dtype = part_of(tensor.dtype);
    TFCKPT_ASSIGN_OR_RETURN(const Statistics statistics, compute_statistics(parts, progress));
    if (statistics.finite < parts.count()) {
      verdict.problems.push_back({tensor.name, kNonFinite,
                                  absl::StrCat(format_count(statistics.nans), " NaN and ",
                                               format_count(statistics.infinities()),
                                               " infinite of ", count_of(parts.count(), "value"))});
    }
    return absl::OkStatus();
  }

  void report_failure(const std::string& path, const absl::Status& status) {
    Verdict verdict;
    verdict.path = path;
    verdict.add(std::nullopt, status);
    report(std::move(verdict));
  }

  void report(Verdict verdict) {
    if (!json_) verdict.print(console_->out());
    verdicts_.push_back(std::move(verdict));
  }

  std::string path_;
  bool finite_ = false;
  bool all_ = false;
  DirectoryOptions directory_options_;
  bool json_ = false;

  Console* console_ = nullptr;
  std::vector<Verdict> verdicts_;
};

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace tfckpt::cli
