#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "checkpoint/open.h"
#include "checkpoint/reserved_names.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/rewrite/rewrite.h"
#include "cli/tensor_list.h"
#include "cli/text.h"
#include "cli/values/compare.h"
#include "cli/values/mean.h"
#include "format/graph/object_keys.h"
#include "io/files.h"
#include "io/path.h"
#include "locate/find_latest.h"
#include "tensor/numbers.h"
#include "tfckpt/history.h"
#include "tfckpt/names.h"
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
    prefixes.push_back(internal::join_path(directory, name));
    if (prefixes.size() < count) continue;
    std::reverse(prefixes.begin(), prefixes.end());
    return prefixes;
  }
  if (!run.state.ok()) TFCKPT_RETURN_IF_ERROR(internal::refuse_tie(place, run, candidates));
  return absl::NotFoundError(absl::StrCat(directory, run.state.ok() ? " lists only " : " has only ",
                                          count_of(prefixes.size(), "checkpoint"), ", not ",
                                          count));
}

// A source may be named twice on purpose, for weight. More often it is a run's directory beside its
// latest checkpoint, or a pattern of the shell that matches an index and its data.
void warn_of_repeats(const Readers& readers) {
  using Identity = std::tuple<uint64_t, uint64_t, std::string>;
  std::map<Identity, std::vector<std::string>> names;
  for (const auto& reader : readers) {
    const std::string file = internal::Checkpoint::of(*reader).files().front().path;
    const FileInfo info = internal::file_system_for(file)->stat(file).value_or(FileInfo());
    names[{info.device, info.inode, info.inode == 0 ? file : ""}].push_back(reader->prefix());
  }
  for (const auto& [identity, paths] : names) {
    if (paths.size() == 1) continue;
    internal::warn(paths[0], " is among the sources ", paths.size(),
                   " times, and counts that often in the mean");
  }
}

// Whether a tensor only describes its checkpoint, and so is expected to differ in each.
bool describes_its_checkpoint(const std::string& name) {
  return is_step_name(name) || internal::is_bookkeeping(name) || name == kObjectGraphKey ||
         internal::without_variable_suffix(name) == internal::kSaveCounter;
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
        .note(
            "Sums are taken in a wider type, and the mean has the tensors' own dtype. --last goes "
            "by the state file's list, or without one by the order of a resume, and fails if there "
            "are fewer or one is damaged. It warns of tensors that differ but have no mean, of a "
            "checkpoint that is named twice and so counts twice, and of a NaN or an infinity that "
            "spoils a mean. The metadata is the last SRC's.")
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
    ReaderOptions options;
    options.latest_filename = directory_options_.latest_filename;
    TFCKPT_ASSIGN_OR_RETURN(TensorList last, TensorList::open(sources_.back(), options));
    const Chosen chosen = rewrite_.choice().of(last);
    Origin origin;
    // Of the other sources only the readers are kept, which are much smaller than their lists.
    for (size_t i = 0; i + 1 < sources_.size(); ++i) {
      TFCKPT_ASSIGN_OR_RETURN(const TensorList file, TensorList::open(sources_[i], options));
      TFCKPT_RETURN_IF_ERROR(check_has_all_of(file, last, chosen));
      TFCKPT_RETURN_IF_ERROR(check_has_all_of(last, file, rewrite_.choice().of(file)));
      TFCKPT_RETURN_IF_ERROR(find_not_averaged(file, last, chosen));
      readers_.push_back(file.reader);
      origin.add(file);
    }
    readers_.push_back(last.reader);
    origin.add(last);
    warn_of_repeats(readers_);
    warn_of_what_is_not_averaged(last);

    // Tensors that are not chosen may be missing from some files, and are never read.
    for (size_t i = 0; i < last.tensors.size(); ++i) {
      if (!internal::is_inexact(last.tensors[i].dtype)) continue;
      last.tensors[i].open = [this, i] {
        return open_mean(readers_, internal::Checkpoint::of(*readers_.back()).name(i));
      };
    }
    TFCKPT_RETURN_IF_ERROR(rewrite_.run(std::move(last), std::move(origin), console));
    return Exit::kSuccess;
  }

 private:
  // `chosen` is of `other`.
  static absl::Status check_has_all_of(const TensorList& file, const TensorList& other,
                                       const Chosen& chosen) {
    std::vector<std::string> missing;
    for (size_t i = 0; i < other.tensors.size(); ++i) {
      if (chosen.left_out[i] != nullptr) continue;
      const LazyTensor& wanted = other.tensors[i];
      const LazyTensor* found = file.find_exact(wanted.name);
      if (found == nullptr) {
        missing.push_back(wanted.name);
      } else if (found->dtype != wanted.dtype || found->shape != wanted.shape) {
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

  // Notes the tensors that have no mean and differ between the two.
  absl::Status find_not_averaged(const TensorList& file, const TensorList& last,
                                 const Chosen& chosen) {
    for (size_t i = 0; i < last.tensors.size(); ++i) {
      const LazyTensor& taken = last.tensors[i];
      if (chosen.left_out[i] != nullptr || internal::is_inexact(taken.dtype) ||
          !taken.readable.ok() || describes_its_checkpoint(taken.name) ||
          not_averaged_.count(taken.name) > 0) {
        continue;
      }
      TFCKPT_ASSIGN_OR_RETURN(const Difference difference,
                              compare_values(*file.find_exact(taken.name), taken, {}));
      if (difference.count > 0) not_averaged_.insert(taken.name);
    }
    other_metadata_ |= file.checkpoint().metadata() != last.checkpoint().metadata();
    return absl::OkStatus();
  }

  void warn_of_what_is_not_averaged(const TensorList& last) const {
    if (!not_averaged_.empty()) {
      internal::warn("only floating-point tensors are averaged; these differ, and come from ",
                     last.path(), ": ", quote_list({not_averaged_.begin(), not_averaged_.end()}));
    }
    if (other_metadata_) {
      internal::warn("the sources' metadata differs, and only that of ", last.path(), " counts");
    }
  }

  std::vector<std::string> sources_;
  std::optional<int64_t> last_;
  DirectoryOptions directory_options_;
  Rewrite rewrite_;

  Readers readers_;
  std::set<std::string> not_averaged_;
  bool other_metadata_ = false;
};

}  // namespace

std::unique_ptr<Command> make_average_command() { return std::make_unique<AverageCommand>(); }

}  // namespace tfckpt::cli
