// Chooses a directory's latest checkpoint: the one that the state file names, else those
// that it lists, else those on disk by their numbers.
//
// A trainer deletes a checkpoint only after a state file without it is in place. So any
// other outcome than the first stands only if the state file has not changed meanwhile.

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/path.h"
#include "locate/find.h"
#include "locate/hints.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// The named one, those listed before it, and last any that a person has stepped back from.
std::vector<std::string> listed_by_preference(const CheckpointState& state) {
  std::vector<std::string> names(state.all_model_checkpoint_paths.rbegin(),
                                 state.all_model_checkpoint_paths.rend());
  std::rotate(names.begin(), std::find(names.begin(), names.end(), state.model_checkpoint_path),
              names.end());
  names.insert(names.begin(), state.model_checkpoint_path);
  return names;
}

bool same_state(const absl::StatusOr<CheckpointState>& a,
                const absl::StatusOr<CheckpointState>& b) {
  if (!a.ok() || !b.ok()) return a.status() == b.status();
  return a->model_checkpoint_path == b->model_checkpoint_path &&
         a->all_model_checkpoint_paths == b->all_model_checkpoint_paths &&
         a->all_model_checkpoint_timestamps == b->all_model_checkpoint_timestamps;
}

// One attempt, on one reading of the state file.
class LatestSearch {
 public:
  LatestSearch(FileSystem& fs, const std::string& directory, std::string_view latest_filename,
               bool must_be_whole)
      : fs_(fs),
        directory_(directory),
        latest_filename_(latest_filename),
        must_be_whole_(must_be_whole),
        state_(read_state(fs, directory, latest_filename)) {}

  absl::StatusOr<std::string> run() {
    if (state_.ok()) {
      TFCKPT_ASSIGN_OR_RETURN(const auto listed, first_usable(listed_by_preference(*state_)));
      if (listed) return conclude(*listed);
    } else if (!state_is_absent() && !absl::IsDataLoss(state_.status())) {
      return state_.status();
    }
    absl::StatusOr<std::vector<std::string>> files = fs_.list(or_current(directory_));
    if (absl::IsNotFound(files.status())) {
      return absl::NotFoundError(
          cat("there is no checkpoint in ", or_current(directory_), ": no such directory"));
    }
    TFCKPT_ASSIGN_OR_RETURN(files_, std::move(files));
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> on_disk, unlisted_by_preference());
    TFCKPT_ASSIGN_OR_RETURN(const auto unlisted, first_usable(on_disk));
    if (!unlisted) return nothing_usable();
    TFCKPT_RETURN_IF_ERROR(note_choice_on_disk(*unlisted, on_disk));
    return conclude(*unlisted);
  }

  // Whether the outcome of run() may be due to a trainer that has moved on.
  bool overtaken(const absl::Status& outcome) const {
    if (absl::IsAborted(outcome)) return true;
    if (outcome.ok() ? state_.ok() && passed_over_.empty()
                     : !absl::IsNotFound(outcome) && !absl::IsDataLoss(outcome)) {
      return false;
    }
    return !same_state(state_, read_state(fs_, directory_, latest_filename_));
  }

  const std::string& warning() const { return warning_; }

 private:
  // A directory may well be called "checkpoint".
  bool state_is_absent() const {
    return absl::IsNotFound(state_.status()) || absl::IsFailedPrecondition(state_.status());
  }

  std::string state_path() const { return join_path(directory_, latest_filename_); }

  absl::Status check(const std::string& prefix) const {
    TFCKPT_ASSIGN_OR_RETURN(const bool found, has_checkpoint(fs_, prefix));
    if (!found) return absl::NotFoundError(cat(index_path(prefix), " is missing"));
    return must_be_whole_ ? check_files(fs_, prefix) : absl::OkStatus();
  }

  // An error that proves nothing about a checkpoint ends the search.
  absl::StatusOr<std::optional<std::string>> first_usable(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (!tried_.insert(name).second) continue;
      absl::Status status = check(join_path(directory_, name));
      if (status.ok()) return std::optional<std::string>(name);
      if (!is_damage(status)) return status;
      passed_over_.push_back(std::move(status));
    }
    return std::optional<std::string>();
  }

  // The stems of the directory's files of one kind.
  absl::flat_hash_set<std::string> stems_with(CheckpointFile::Kind kind) const {
    absl::flat_hash_set<std::string> stems;
    for (const std::string& name : files_) {
      const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
      if (file && file->kind == kind) stems.insert(split_number(file->prefix).stem);
    }
    return stems;
  }

  // Whether the files that the state file names are there in part, rather than gone.
  bool has_remains() const {
    if (std::any_of(passed_over_.begin(), passed_over_.end(), absl::IsDataLoss)) return true;
    return std::any_of(files_.begin(), files_.end(), [&](const std::string& name) {
      const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
      return file && file->kind != CheckpointFile::kMeta && tried_.contains(file->prefix);
    });
  }

  absl::StatusOr<std::vector<std::string>> unlisted_by_preference() const {
    TFCKPT_ASSIGN_OR_RETURN(std::vector<std::string> names,
                            scan_checkpoints(fs_, directory_, files_));
    std::reverse(names.begin(), names.end());
    const auto keep_only = [&names](auto wanted) {
      names.erase(std::stable_partition(names.begin(), names.end(), wanted), names.end());
    };
    // Beside the usual state file, another one stands for a part of the directory only.
    const bool is_secondary =
        latest_filename_ != kDefaultLatestFilename &&
        std::find(files_.begin(), files_.end(), kDefaultLatestFilename) != files_.end();
    if (state_.ok()) {
      const NumberedName named = split_number(base_name(state_->model_checkpoint_path));
      const auto same_run = [&](const std::string& n) {
        return split_number(n).stem == named.stem;
      };
      // Other names are other models, unless this one's files have all been renamed.
      if (is_secondary || has_remains() || std::any_of(names.begin(), names.end(), same_run)) {
        keep_only(same_run);
        std::stable_partition(names.begin(), names.end(), [&](const std::string& name) {
          return split_number(name).number <= named.number;
        });
      }
    } else if (is_secondary) {
      const absl::StatusOr<CheckpointState> usual =
          read_state(fs_, directory_, kDefaultLatestFilename);
      const std::string taken =
          usual.ok() ? split_number(base_name(usual->model_checkpoint_path)).stem : "";
      keep_only([&](const std::string& name) { return split_number(name).stem != taken; });
    }
    // Other programs write ".index" files too, but no data files beside them.
    const auto indexed = stems_with(CheckpointFile::kIndex);
    const auto with_data = stems_with(CheckpointFile::kShard);
    const auto plausible = [&](const std::string& name) {
      const std::string stem = split_number(name).stem;
      return with_data.contains(stem) || !indexed.contains(stem);
    };
    if (std::any_of(names.begin(), names.end(), plausible)) keep_only(plausible);
    return names;
  }

  // Says how `chosen` came to be, or refuses if it would be a guess between equals.
  absl::Status note_choice_on_disk(const std::string& chosen, const std::vector<std::string>& all) {
    const NumberedName parts = split_number(chosen);
    std::vector<std::string> equals = {chosen};
    std::vector<std::string> other_runs;
    absl::flat_hash_set<std::string> stems = {parts.stem};
    for (const std::string& name : all) {
      const NumberedName other = split_number(name);
      if (tried_.contains(name) || !stems.insert(other.stem).second) continue;
      (other.number == parts.number ? equals : other_runs).push_back(name);
    }
    std::string cause = state_.ok()         ? cat(state_path(), " lists no usable checkpoint")
                        : state_is_absent() ? cat("there is no state file ", state_path())
                                            : std::string(state_.status().message());
    if (equals.size() > 1) {
      return absl::FailedPreconditionError(cat(cause, ", and no step tells which of ",
                                               quote_list(equals), " is the latest; name one"));
    }
    // A model that was downloaded alone is opened by its directory without comment.
    if (must_be_whole_ || all.size() > 1 || !state_is_absent()) warning_ = std::move(cause);
    if (!other_runs.empty()) warning_ += cat(" (there are also ", quote_list(other_runs, 3), ")");
    return absl::OkStatus();
  }

  std::string describe_passed_over() const {
    constexpr size_t kMost = 3;
    std::string text;
    for (size_t i = 0; i < std::min(kMost, passed_over_.size()); ++i) {
      text += cat(i == 0 ? "" : "; ", passed_over_[i].message());
    }
    if (passed_over_.size() > kMost) text += cat("; and ", passed_over_.size() - kMost, " more");
    return text;
  }

  std::string conclude(const std::string& name) {
    std::string prefix = join_path(directory_, name);
    if (!passed_over_.empty())
      warning_ += cat(warning_.empty() ? "" : "; ", describe_passed_over());
    if (!warning_.empty()) warning_ += cat("; taking ", prefix, " as the latest checkpoint");
    return prefix;
  }

  absl::Status nothing_usable() const {
    const bool garbled = absl::IsDataLoss(state_.status());
    const bool damaged = garbled || has_remains();
    std::string text =
        cat("there is no ", damaged ? "usable " : "", "checkpoint in ", or_current(directory_));
    if (garbled) text += cat(": ", state_.status().message());
    if (state_.ok()) {
      text += cat(", though ", state_path(), " names ", quote(state_->model_checkpoint_path));
    }
    if (!passed_over_.empty()) text += cat(garbled ? "; " : ": ", describe_passed_over());
    text += hint_at_directory(fs_, directory_, files_);
    return damaged ? absl::DataLossError(text) : absl::NotFoundError(text);
  }

  FileSystem& fs_;
  const std::string& directory_;
  const std::string_view latest_filename_;
  const bool must_be_whole_;
  const absl::StatusOr<CheckpointState> state_;
  std::vector<std::string> files_;
  absl::flat_hash_set<std::string> tried_;
  std::vector<absl::Status> passed_over_;
  std::string warning_;
};

absl::StatusOr<std::string> search_latest(FileSystem& fs, const std::string& directory,
                                          std::string_view latest_filename, bool must_be_whole) {
  constexpr int kMostAttempts = 100;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    LatestSearch search(fs, directory, latest_filename, must_be_whole);
    absl::StatusOr<std::string> prefix = search.run();
    if (search.overtaken(prefix.status())) continue;
    if (prefix.ok() && !search.warning().empty()) warn(search.warning());
    return prefix;
  }
  return absl::AbortedError(cat("the checkpoints in ", or_current(directory),
                                " were replaced faster than they could be opened; try again"));
}

}  // namespace

absl::StatusOr<std::string> find_latest(FileSystem& fs, const std::string& directory,
                                        std::string_view latest_filename) {
  return search_latest(fs, directory, latest_filename, /*must_be_whole=*/true);
}

absl::StatusOr<std::string> find_latest_indexed(FileSystem& fs, const std::string& directory,
                                                std::string_view latest_filename) {
  return search_latest(fs, directory, latest_filename, /*must_be_whole=*/false);
}

}  // namespace tfckpt::internal
