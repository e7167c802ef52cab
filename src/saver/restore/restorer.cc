#include "tfckpt/restorer.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "checkpoint/checkpoint.h"
#include "io/files.h"
#include "locate/open_path.h"
#include "saver/restore/restore_job.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

absl::StatusOr<RestoreReport> restore_alone(const internal::VariableSet& variables,
                                            const internal::Checkpoint& checkpoint,
                                            const RestoreOptions& options) {
  internal::Ranks alone;
  return internal::printable_status(
      internal::RestoreJob(variables, {checkpoint, options}, options.transfer).run(alone));
}

// On a network, an open file may not outlive a trainer's pruning of it. An Aborted that names no
// file is the caller's own.
bool lost_a_file(const absl::Status& status, const internal::Checkpoint& checkpoint) {
  if (!absl::IsAborted(status)) return false;
  const std::vector<internal::StoredFile> files = checkpoint.files();
  return std::any_of(files.begin(), files.end(), [&](const internal::StoredFile& file) {
    return absl::StrContains(status.message(), file.path);
  });
}

}  // namespace

Restorer::Restorer(const Variables& variables, RestoreOptions options)
    : variables_(internal::VariableSet::of(variables)), options_(std::move(options)) {}

absl::StatusOr<RestoreReport> Restorer::restore(PathView path) const {
  return internal::unless_out_of_memory([&]() -> absl::StatusOr<RestoreReport> {
    const auto start = std::chrono::steady_clock::now();
    TFCKPT_RETURN_IF_ERROR(variables_->status());
    constexpr int kAttempts = 3;
    for (int attempt = 1;; ++attempt) {
      const absl::StatusOr<std::shared_ptr<const internal::Checkpoint>> checkpoint =
          internal::open_path(*internal::file_system_for(path, options_.file_system), path,
                              kDefaultLatestFilename);
      TFCKPT_RETURN_IF_ERROR(checkpoint.status());
      absl::StatusOr<RestoreReport> report = restore_alone(*variables_, **checkpoint, options_);
      if (attempt < kAttempts && lost_a_file(report.status(), **checkpoint)) continue;
      if (report.ok()) {
        report->stats.stall = report->stats.elapsed = std::chrono::steady_clock::now() - start;
      }
      return report;
    }
  });
}

absl::StatusOr<RestoreReport> Restorer::restore(const CheckpointReader& reader) const {
  return internal::unless_out_of_memory([&]() -> absl::StatusOr<RestoreReport> {
    TFCKPT_RETURN_IF_ERROR(internal::Checkpoint::check_open(reader));
    return restore_alone(*variables_, internal::Checkpoint::of(reader), options_);
  });
}

}  // namespace tfckpt
