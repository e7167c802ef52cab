#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "checkpoint/open.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/rewrite/rewrite.h"
#include "cli/tensor_list.h"
#include "cli/text.h"
#include "cli/values/mean.h"
#include "io/path.h"
#include "locate/find_latest.h"
#include "tensor/numbers.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// The run's last `count` checkpoints, oldest first. While there is a state file, only those that it
// lists count.
absl::StatusOr<std::vector<std::string>> last_checkpoints(const std::string& directory,
                                                          size_t count,
                                                          const DirectoryOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(
      const auto place,
      internal::RunDirectory::at(options.file_system, directory, options.latest_filename));
  TFCKPT_ASSIGN_OR_RETURN(const internal::Run run, internal::load_run(place));
  if (absl::IsDataLoss(run.state.status())) internal::warn(run.state.status().message());
  if (!run.ledger_status.ok()) internal::warn(run.ledger_status.message());
  TFCKPT_ASSIGN_OR_RETURN(const internal::Scan scan, internal::scan_run(place, run));
  const internal::Candidates candidates = internal::order_candidates(run, scan);

  std::set<std::string> listed;
  for (const internal::CheckpointRecord& record : run.inventory.records) {
    if (record.listed) listed.insert(record.name);
  }
  std::vector<std::string> prefixes;
  for (const std::string& name : candidates.names) {
    if (run.state.ok() && listed.count(name) == 0) continue;
    TFCKPT_RETURN_IF_ERROR(internal::check_files(*place.fs, place.path_of(name)));
    prefixes.insert(prefixes.begin(), internal::join_path(directory, name));
    if (prefixes.size() == count) return prefixes;
  }
  if (!run.state.ok()) TFCKPT_RETURN_IF_ERROR(internal::refuse_tie(place, run, candidates));
  return absl::NotFoundError(absl::StrCat(directory, run.state.ok() ? " lists only " : " has only ",
                                          count_of(prefixes.size(), "checkpoint"), ", not ",
                                          count));
}

class AverageCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage("average", "Write the mean of several checkpoints",
                "Floating-point and complex tensors are averaged. The others, such as "
                "global_step, come from the last SRC. All must have the same names, dtypes and "
                "shapes.");
    rewrite_.add_argument(usage);
    usage.argument("SRC", sources_, kCheckpointHelp, Arity::kRepeated)
        .option("--last", "N", last_, "Take the newest N checkpoints of the directory SRC.");
    add_latest_filename_option(usage, directory_options_);
    rewrite_.add_options(usage);
    return usage
        .example("The last five checkpoints of a run.", "mean/model.ckpt runs/mnist --last 5")
        .example("The latest of each of two runs.", "soup.safetensors runs/a runs/b");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    TFCKPT_RETURN_IF_ERROR(rewrite_.check());
    if (last_) {
      if (*last_ == 0 || sources_.size() != 1) {
        return absl::InvalidArgumentError(
            "--last takes a number above 0, and one directory as SRC");
      }
      TFCKPT_ASSIGN_OR_RETURN(
          sources_, last_checkpoints(sources_[0], static_cast<size_t>(*last_), directory_options_));
    } else if (sources_.size() == 1) {
      console.warn("the mean of one checkpoint is a copy; --last N takes several from a run");
    }
    std::vector<TensorList> files;
    for (std::string& source : sources_) {
      TFCKPT_ASSIGN_OR_RETURN(TensorList file, TensorList::open(source));
      source = file.path();
      files.push_back(std::move(file));
    }
    for (const TensorList& file : files) {
      TFCKPT_RETURN_IF_ERROR(check_has_all_of(file, files.back()));
      TFCKPT_RETURN_IF_ERROR(check_has_all_of(files.back(), file));
    }
    TFCKPT_RETURN_IF_ERROR(rewrite_.run(mean_file(files), sources_, console));
    return Exit::kSuccess;
  }

 private:
  absl::Status check_has_all_of(const TensorList& file, const TensorList& other) const {
    std::vector<std::string> missing;
    for (const LazyTensor& wanted : rewrite_.chosen_of(other)) {
      const LazyTensor* found = file.find_exact(wanted.name);
      if (found == nullptr) {
        missing.push_back(wanted.name);
      } else if (found->type() != wanted.type()) {
        TFCKPT_RETURN_IF_ERROR(file.check_readable(*found));
        TFCKPT_RETURN_IF_ERROR(other.check_readable(wanted));
        return absl::InvalidArgumentError(absl::StrCat(quote(wanted.name), " is ", found->type(),
                                                       " in ", file.path(), " but ", wanted.type(),
                                                       " in ", other.path()));
      }
    }
    if (missing.empty()) return absl::OkStatus();
    return absl::NotFoundError(absl::StrCat(file.path(), " lacks ", quote_list(missing), " of ",
                                            other.path(), "; --exclude leaves a tensor out"));
  }

  // Tensors that are not chosen may be missing from some files, and are never read.
  static TensorList mean_file(const std::vector<TensorList>& files) {
    TensorList mean = files.back();
    for (LazyTensor& tensor : mean.tensors) {
      if (!internal::is_inexact(tensor.dtype)) continue;
      std::vector<LazyTensor> terms;
      for (const TensorList& file : files) {
        if (const LazyTensor* term = file.find_exact(tensor.name)) terms.push_back(*term);
      }
      tensor = mean_of(std::move(terms));
    }
    return mean;
  }

  std::vector<std::string> sources_;
  std::optional<int64_t> last_;
  DirectoryOptions directory_options_;
  Rewrite rewrite_;
};

}  // namespace

std::unique_ptr<Command> make_average_command() { return std::make_unique<AverageCommand>(); }

}  // namespace tfckpt::cli
