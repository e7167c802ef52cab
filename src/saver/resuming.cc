#include "saver/resuming.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/text.h"
#include "saver/restoration.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

struct Resumed {
  RestoreReport report;
  std::optional<int64_t> step;
};

// Restores, and keeps track of whether the variables are fit to be saved.
absl::StatusOr<Resumed> restore_guarded(SaverContext& context, const RestoreRequest& request,
                                        bool verify) {
  Restoration restoration(*context.variables, request, context.options.transfer);
  absl::StatusOr<RestoreReport> report = absl::UnknownError("an exception ended the restore");
  const absl::Cleanup note_outcome = [&] {
    if (restoration.touched() || report.ok()) context.spoiled = report.status();
  };
  report = restoration.run(verify);
  if (!report.ok()) return report.status();
  return Resumed{std::move(*report), restoration.step()};
}

// DataLoss if, and only if, the checkpoint is provably damaged.
absl::StatusOr<Resumed> resume_from(SaverContext& context, const std::string& name,
                                    const RestoreOptions& options, bool has_fallback) {
  const auto opened = Checkpoint::open(*context.directory.fs, context.directory.path_of(name));
  if (absl::IsNotFound(opened.status())) return absl::DataLossError(opened.status().message());
  TFCKPT_RETURN_IF_ERROR(opened.status());
  const Checkpoint& checkpoint = **opened;

  // A partial restore from the fallback might not overwrite what a failed one had written.
  const bool verify = has_fallback && (options.allow_missing || options.allow_shape_mismatch);
  TFCKPT_ASSIGN_OR_RETURN(
      Resumed resumed,
      restore_guarded(context,
                      {checkpoint, options, RestorePurpose::kResume, !context.options.allow_unused},
                      verify));
  resumed.report.prefix = context.shown(name);

  const std::optional<size_t> step = checkpoint.find(kGlobalStep);
  const bool narrow = step && checkpoint.dtype(*step) == DType::kInt32;
  context.step_dtype = narrow ? DType::kInt32 : DType::kInt64;
  if (!resumed.step) {
    warn(resumed.report.prefix, " has no global_step",
         checkpoint.is_object_based() ? ", and its number only counts saves" : "",
         "; going on from step 0");
  }
  return resumed;
}

absl::StatusOr<RestoreReport> start_afresh(SaverContext& context) {
  const SaverOptions& options = context.options;
  RestoreReport report;
  if (!options.init_from.empty()) {
    const auto checkpoint =
        Checkpoint::open_path(*context.directory.fs, options.init_from, kDefaultLatestFilename);
    TFCKPT_RETURN_IF_ERROR(annotate(checkpoint.status(), "SaverOptions::init_from"));
    TFCKPT_ASSIGN_OR_RETURN(
        Resumed warm,
        restore_guarded(context, {**checkpoint, options.init_options, RestorePurpose::kWarmStart},
                        false));
    report = std::move(warm.report);
    report.init_prefix = std::exchange(report.prefix, "");
  } else if (!context.spoiled.ok()) {
    return absl::FailedPreconditionError(
        cat("cannot start afresh, because a restore failed after it had changed variables: ",
            context.spoiled.message()));
  }
  context.store->resumed("", std::nullopt, {});
  return report;
}

std::string list_skipped(const std::vector<SkippedCheckpoint>& skipped) {
  constexpr size_t kMost = 10;
  std::string text;
  for (size_t i = 0; i < std::min(skipped.size(), kMost); ++i) {
    text += cat("\n  ", skipped[i].prefix, ": ", skipped[i].status.message());
  }
  return skipped.size() > kMost ? cat(text, "\n  and ", skipped.size() - kMost, " more") : text;
}

}  // namespace

absl::StatusOr<RestoreReport> resume_latest(SaverContext& context, const RestoreOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  TFCKPT_RETURN_IF_ERROR(context.variables->status());
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> candidates,
                          context.store->resume_candidates());
  if (candidates.empty()) return start_afresh(context);

  std::vector<SkippedCheckpoint> skipped;
  std::vector<std::string> damaged;
  for (const std::string& name : candidates) {
    absl::StatusOr<Resumed> resumed =
        resume_from(context, name, options, name != candidates.back());
    if (absl::IsDataLoss(resumed.status())) {
      warn("passing over ", context.shown(name), ": ", resumed.status().message());
      skipped.push_back({context.shown(name), resumed.status()});
      damaged.push_back(name);
      continue;
    }
    if (!resumed.ok()) {
      if (skipped.empty()) return resumed.status();
      return absl::Status(
          resumed.status().code(),
          cat(resumed.status().message(), "\nThe newer ones are damaged:", list_skipped(skipped)));
    }
    context.store->resumed(name, resumed->step, damaged);
    RestoreReport& report = resumed->report;
    report.skipped = std::move(skipped);
    report.stats.stall = report.stats.elapsed = std::chrono::steady_clock::now() - start;
    return std::move(report);
  }
  return absl::DataLossError(
      cat("every checkpoint of ", context.shown(context.stem),
          " is damaged:", list_skipped(skipped), "\nPut a whole one back, or move them and ",
          context.shown(context.options.latest_filename), " away to start afresh"));
}

absl::StatusOr<RestoreReport> resume_earlier(SaverContext& context, std::string_view path,
                                             const RestoreOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string name, context.store->own_name(path));
  TFCKPT_ASSIGN_OR_RETURN(Resumed resumed, resume_from(context, name, options, false));
  if (absl::Status status = context.store->rewind(name, resumed.step); !status.ok()) {
    // The variables have gone back, but the run may not have.
    context.spoiled = annotate(status, cat("cannot rewind to ", context.shown(name)));
    return context.spoiled;
  }
  return std::move(resumed.report);
}

}  // namespace tfckpt::internal
