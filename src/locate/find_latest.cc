#include "locate/find_latest.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/file_names.h"
#include "checkpoint/open.h"
#include "io/path.h"
#include "locate/directory_contents.h"
#include "locate/hints.h"
#include "locate/name_order.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

absl::Status check_usable(FileSystem& fs, const std::string& prefix, Usable usable) {
  TFCKPT_ASSIGN_OR_RETURN(const bool found, has_checkpoint(fs, prefix));
  if (!found) return absl::NotFoundError(cat(index_path(prefix), " is missing"));
  return usable == Usable::kIfComplete ? check_files(fs, prefix) : absl::OkStatus();
}

// One attempt, on one reading of the directory.
class LatestSearch {
 public:
  // `spelled` is the directory as the caller gave it, which may be empty.
  LatestSearch(const RunDirectory& directory, const std::string& spelled, const Run& run,
               Usable usable)
      : directory_(directory), spelled_(spelled), run_(run), usable_(usable) {}

  absl::StatusOr<std::string> search() {
    TFCKPT_ASSIGN_OR_RETURN(const Scan scan, scan_run(directory_, run_));
    candidates_ = order_candidates(run_, scan);
    for (const std::string& name : candidates_.names) {
      std::string prefix = join_path(spelled_, name);
      absl::Status status = check_usable(*directory_.fs, prefix, usable_);
      if (status.ok()) {
        explain_choice(name, prefix);
        return prefix;
      }
      // An error that proves nothing about a checkpoint ends the search.
      if (!is_damage(status)) return status;
      passed_over_.push_back(std::move(status));
    }
    TFCKPT_RETURN_IF_ERROR(refuse_tie(directory_, run_, candidates_));
    return nothing_usable();
  }

  // What to warn of once search() has succeeded; empty for nothing.
  const std::string& warning() const { return warning_; }

 private:
  bool state_is_garbled() const { return absl::IsDataLoss(run_.state.status()); }

  void explain_choice(const std::string& name, const std::string& prefix) {
    const auto add = [this](const std::string& clause) {
      warning_ += cat(warning_.empty() ? "" : "; ", clause);
    };
    const CheckpointRecord* const record = run_.find(name);
    const bool listed = run_.state.ok() && (name == run_.latest || (record && record->listed));
    // A model that was downloaded alone is opened by its directory without comment.
    const bool alone = usable_ == Usable::kIfIndexed && candidates_.names.size() == 1 &&
                       candidates_.tied.empty() && candidates_.abandoned.empty() &&
                       !run_.state.ok() && !state_is_garbled();
    if (!listed && !alone) {
      add(explain_state_file(directory_, run_) + hint_at_abandoned(directory_, candidates_));
      // Without the ledger, nothing tells an abandoned checkpoint from the others.
      if (!run_.ledger_status.ok()) add(std::string(run_.ledger_status.message()));
      HashSet<std::string> stems;
      std::vector<std::string> other_models;
      for (const auto* names : {&candidates_.names, &candidates_.tied}) {
        for (const std::string& other : *names) {
          if (run_.present.contains(other) && !is_same_model(other, name) &&
              stems.insert(split_number(other).stem).second) {
            other_models.push_back(other);
          }
        }
      }
      if (!other_models.empty()) add(cat("the directory also has ", quote_list(other_models, 3)));
    }
    if (!passed_over_.empty()) add(describe_passed_over());
    if (!warning_.empty()) add(cat("taking ", prefix, " as the latest checkpoint"));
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

  absl::Status nothing_usable() const {
    const bool has_remains =
        std::any_of(candidates_.names.begin(), candidates_.names.end(),
                    [&](const std::string& name) { return run_.present.contains(name); });
    const bool damaged = state_is_garbled() || has_remains || !candidates_.abandoned.empty() ||
                         std::any_of(passed_over_.begin(), passed_over_.end(), absl::IsDataLoss);
    std::string text =
        cat("there is no ", damaged ? "usable " : "", "checkpoint in ", directory_.path);
    if (state_is_garbled()) text += cat(": ", run_.state.status().message());
    if (run_.state.ok())
      text += cat(", though ", directory_.state_path(), " names ", quote(run_.latest));
    if (!passed_over_.empty())
      text += cat(state_is_garbled() ? "; " : ": ", describe_passed_over());
    text += hint_at_abandoned(directory_, candidates_);
    text += hint_at_directory(*directory_.fs, spelled_, run_.files);
    return damaged ? absl::DataLossError(text) : absl::NotFoundError(text);
  }

  const RunDirectory& directory_;
  const std::string& spelled_;
  const Run& run_;
  const Usable usable_;
  Candidates candidates_;
  std::vector<absl::Status> passed_over_;
  std::string warning_;
};

}  // namespace

absl::StatusOr<Scan> scan_run(const RunDirectory& directory, const Run& run) {
  Scan scan;
  TFCKPT_ASSIGN_OR_RETURN(scan.checkpoints,
                          scan_checkpoints(*directory.fs, directory.path, run.files));
  if (directory.latest_filename != kDefaultLatestFilename &&
      run.present.contains(std::string(kDefaultLatestFilename))) {
    const auto usual = read_state(*directory.fs, directory.path, kDefaultLatestFilename);
    scan.usual_latest = usual.ok() ? usual->model_checkpoint_path : "";
  }
  return scan;
}

absl::StatusOr<std::string> find_latest(FileSystem& fs, const std::string& directory,
                                        std::string_view latest_filename, Usable usable) {
  // What the state file names is always the first candidate, and mostly the only one needed.
  if (const auto state = read_state(fs, directory, latest_filename); state.ok()) {
    std::string prefix = join_path(directory, state->model_checkpoint_path);
    if (check_usable(fs, prefix, usable).ok()) return prefix;
  }

  const std::shared_ptr<FileSystem> borrowed(std::shared_ptr<void>(), &fs);
  const RunDirectory place{borrowed, or_current(directory), std::string(latest_filename)};
  constexpr int kMostAttempts = 100;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const absl::StatusOr<Run> run = load_run(place);
    if (absl::IsNotFound(run.status())) {
      return absl::NotFoundError(
          cat("there is no checkpoint in ", place.path, ": no such directory"));
    }
    TFCKPT_RETURN_IF_ERROR(run.status());
    LatestSearch search(place, directory, *run, usable);
    absl::StatusOr<std::string> prefix = search.search();
    const bool took_named = prefix.ok() && run->state.ok() && search.warning().empty();
    if (took_named) return prefix;
    if (absl::IsAborted(prefix.status()) || has_moved_on(place, *run)) continue;
    if (!search.warning().empty()) warn(search.warning());
    return prefix;
  }
  return absl::AbortedError(cat("the checkpoints in ", place.path,
                                " were replaced faster than they could be opened; try again"));
}

std::string explain_state_file(const RunDirectory& directory, const Run& run) {
  if (run.state.ok()) return cat(directory.state_path(), " lists no usable checkpoint");
  if (absl::IsDataLoss(run.state.status())) return std::string(run.state.status().message());
  return cat("there is no state file ", directory.state_path());
}

absl::Status refuse_tie(const RunDirectory& directory, const Run& run,
                        const Candidates& candidates) {
  if (candidates.tied.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      cat(explain_state_file(directory, run), ", and no step tells which of ",
          quote_list(candidates.tied), " is the latest; name one"));
}

std::string hint_at_abandoned(const RunDirectory& directory, const Candidates& candidates) {
  if (candidates.abandoned.empty()) return "";
  return cat("; the run had left ", quote_list(candidates.abandoned, 3),
             " behind, as damaged or by going back; to go on from one all the same, name it in ",
             directory.state_path(), " or call rewind_to()");
}

}  // namespace tfckpt::internal
