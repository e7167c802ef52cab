#include "saver/resume.h"

#include <algorithm>
#include <utility>

#include "base/erase.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/open.h"
#include "io/files.h"
#include "locate/open_path.h"
#include "saver/ranks/rank_messages.h"
#include "saver/restore/metadata_changes.h"
#include "saver/restore/restore_job.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

using OpenCheckpoint = std::shared_ptr<const Checkpoint>;

struct Resumed {
  RestoreReport report;
  std::optional<int64_t> step;
};

template <typename... Pieces>
void warn_on_chief(const SaverContext& context, const Pieces&... pieces) {
  if (context.ranks.is_chief()) warn(pieces...);
}

absl::StatusOr<Resumed> restore_together(SaverContext& context, RestoreRequest request) {
  request.rank = context.ranks.rank();
  request.rank_count = context.ranks.size();
  RestoreJob job(*context.variables, request, context.options.transfer);
  TFCKPT_ASSIGN_OR_RETURN(RestoreReport report, job.run(context.ranks));
  return Resumed{std::move(report), job.step()};
}

// Files that are missing or short count as damage only if the chief finds them so. Another rank
// may just have a stale view of the directory, or another directory.
absl::StatusOr<OpenCheckpoint> open_together(SaverContext& context, const std::string& prefix) {
  OpenCheckpoint checkpoint;
  TFCKPT_RETURN_IF_ERROR(context.ranks.all([&] {
    absl::StatusOr<OpenCheckpoint> opened = open_checkpoint(*context.directory.fs, prefix);
    absl::Status status = opened.status();
    if (opened.ok()) checkpoint = *opened;
    if (opened.ok() && !context.ranks.alone()) status = checkpoint->check_complete();
    if (!is_damage(status)) return status;
    if (context.ranks.is_chief()) return absl::DataLossError(status.message());
    return absl::FailedPreconditionError(
        cat(status.message(), "; all ranks must see the directory as rank 0 does"));
  }));
  return checkpoint;
}

// Tells how the checkpoint's metadata differs from the program's, and whether it is marked NaN.
void report_notes(const SaverContext& context, const std::string& name, const IndexNotes& notes,
                  RestoreReport& report) {
  if (notes.nan) report.nan = notes.nan->names();
  if (notes.nan && context.options.on_nan != OnNan::kIgnore) {
    warn_on_chief(context, resumed_nan_warning(context, name, *notes.nan));
  }
  const std::vector<MetadataChange>& changes = report.metadata_changes =
      compare_metadata(notes.metadata, context.options.metadata);
  // A key that only the checkpoint has is no news by itself, since it may be from SaveOptions.
  if (std::none_of(changes.begin(), changes.end(),
                   [](const auto& change) { return change.after.has_value(); }))
    return;
  constexpr size_t kMost = 20;
  std::string text;
  for (size_t i = 0; i < std::min(changes.size(), kMost); ++i) {
    text += cat("\n  ", quote(changes[i].key), ": ", describe_values(changes[i]));
  }
  if (changes.size() > kMost) text += cat("\n  and ", changes.size() - kMost, " more");
  warn_on_chief(context, "the metadata has changed since ", report.prefix, " was saved:", text);
}

// DataLoss if, and only if, the checkpoint is provably damaged.
absl::StatusOr<Resumed> resume_from(SaverContext& context, const std::string& name,
                                    const RestoreOptions& options, bool has_fallback) {
  TFCKPT_ASSIGN_OR_RETURN(const OpenCheckpoint checkpoint,
                          open_together(context, context.directory.path_of(name)));
  RestoreRequest request{*checkpoint, options, RestorePurpose::kResume};
  request.allow_unused = context.options.allow_unused;
  request.has_fallback = has_fallback;
  TFCKPT_ASSIGN_OR_RETURN(Resumed resumed, restore_together(context, request));
  resumed.report.prefix = context.shown(name);
  report_notes(context, name, checkpoint->notes(), resumed.report);
  if (context.store) context.nan_guard.restored(context, resumed.report);

  const std::optional<size_t> step = checkpoint->find_step();
  const bool narrow = step && checkpoint->dtype(*step) == DType::kInt32;
  context.step_dtype = narrow ? DType::kInt32 : DType::kInt64;
  if (!resumed.step) {
    warn_on_chief(context, resumed.report.prefix, " has no global_step",
                  checkpoint->is_object_based() ? ", and its number only counts saves" : "",
                  "; going on from step 0");
  }
  return resumed;
}

// The chief picks the checkpoint, since `init_from` may be a run that is still saving.
absl::StatusOr<RestoreReport> warm_start(SaverContext& context) {
  const SaverOptions& options = context.options;
  OpenCheckpoint checkpoint;
  const auto open = [&](const std::string& path) -> absl::Status {
    auto opened =
        open_path(*file_system_for(path, options.file_system), path, kDefaultLatestFilename);
    if (opened.ok()) checkpoint = *opened;
    return annotate(opened.status(), "SaverOptions::init_from");
  };
  TFCKPT_ASSIGN_OR_RETURN(
      const std::string prefix,
      context.ranks.ask_chief<std::string>([&]() -> absl::StatusOr<std::string> {
        TFCKPT_RETURN_IF_ERROR(open(options.init_from));
        return checkpoint->prefix();
      }));
  TFCKPT_RETURN_IF_ERROR(
      context.ranks.all([&] { return checkpoint ? absl::OkStatus() : open(prefix); }));
  TFCKPT_ASSIGN_OR_RETURN(
      Resumed warm,
      restore_together(context, {*checkpoint, options.init_options, RestorePurpose::kWarmStart}));
  warm.report.init_prefix = std::exchange(warm.report.prefix, "");
  return std::move(warm.report);
}

absl::StatusOr<RestoreReport> start_afresh(SaverContext& context, const ResumeOrder& order) {
  RestoreReport report;
  if (!context.options.init_from.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(report, warm_start(context));
  }
  TFCKPT_RETURN_IF_ERROR(context.ranks.all([&] {
    const absl::Status failure = context.half_restored();
    if (failure.ok()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        cat("cannot start afresh, because a restore failed after it had changed variables: ",
            failure.message()));
  }));
  if (context.store) context.nan_guard.restored(context, report);
  if (context.store) context.store->resumed(order, "", std::nullopt, {});
  if (context.mirror) context.mirror->went_on_from(std::nullopt);
  return report;
}

// Every rank gets the names, and the chief alone the advice.
absl::StatusOr<ResumeOrder> find_candidates(SaverContext& context) {
  ResumeOrder order;
  const auto tell = [&]() -> absl::StatusOr<Nothing> {
    TFCKPT_RETURN_IF_ERROR(context.variables->status());
    return Nothing();
  };
  const auto decide = [&](std::vector<Nothing>& /*told*/) -> absl::StatusOr<Names> {
    TFCKPT_ASSIGN_OR_RETURN(order, context.mirror ? context.mirror->fetcher().resume_order()
                                                  : context.store->resume_order());
    return order.names;
  };
  TFCKPT_ASSIGN_OR_RETURN(order.names, (context.ranks.consult<Nothing, Names>(tell, decide)));
  return order;
}

// Has the chief do its part of a restore, if there is a mirror.
absl::Status with_fetcher(SaverContext& context, absl::FunctionRef<absl::Status(Fetcher&)> work) {
  if (!context.has_mirror) return absl::OkStatus();
  return context.ranks.on_chief([&] { return work(context.mirror->fetcher()); });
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
  const Mirror::Pause pause(context.mirror.get());
  TFCKPT_ASSIGN_OR_RETURN(const ResumeOrder order, find_candidates(context));
  const Names& candidates = order.names;
  if (candidates.empty()) return start_afresh(context, order);

  std::vector<SkippedCheckpoint> skipped;
  std::vector<std::string> damaged;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const std::string& name = candidates[i];
    const absl::Status fetched =
        with_fetcher(context, [&](Fetcher& fetcher) { return fetcher.fetch_candidate(i); });
    absl::StatusOr<Resumed> resumed =
        fetched.ok() ? resume_from(context, name, options, i + 1 < candidates.size()) : fetched;
    if (absl::IsDataLoss(resumed.status())) {
      warn_on_chief(context, "passing over ", context.shown(name), ": ",
                    resumed.status().message());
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
    TFCKPT_RETURN_IF_ERROR(with_fetcher(
        context, [&](Fetcher& fetcher) { return fetcher.settle_on(name, resumed->step); }));
    // The mirror's copy may have replaced a damaged one.
    erase_equal(damaged, name);
    if (context.store) context.store->resumed(order, name, resumed->step, damaged);
    if (context.mirror) context.mirror->went_on_from(resumed->step);
    RestoreReport& report = resumed->report;
    report.skipped = std::move(skipped);
    report.stats.stall = report.stats.elapsed = std::chrono::steady_clock::now() - start;
    return std::move(report);
  }
  return absl::DataLossError(
      cat("every checkpoint of ", context.shown(context.stem),
          " is damaged:", list_skipped(skipped), "\nPut a whole one back, or move them and ",
          context.shown(context.options.latest_filename), " away to start afresh", order.advice));
}

absl::StatusOr<RestoreReport> resume_earlier(SaverContext& context, std::string_view path,
                                             const RestoreOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(
      const std::string name,
      context.ranks.ask_chief<std::string>([&]() -> absl::StatusOr<std::string> {
        if (!context.mirror) return context.store->own_name(path);
        TFCKPT_ASSIGN_OR_RETURN(const std::string local, context.mirror->make_local(path));
        return context.store->own_name(local);
      }));
  TFCKPT_ASSIGN_OR_RETURN(Resumed resumed, resume_from(context, name, options, false));
  const absl::Status rewound = context.ranks.on_chief([&]() -> absl::Status {
    const Mirror::LocalChange change(context.mirror.get());
    TFCKPT_RETURN_IF_ERROR(context.store->rewind(name, resumed.step));
    if (context.mirror) context.mirror->went_on_from(resumed.step);
    return absl::OkStatus();
  });
  if (!rewound.ok()) {
    // The variables have gone back, but the run may not have.
    const absl::Status failure = annotate(rewound, cat("cannot rewind to ", context.shown(name)));
    context.variables->note_failed_restore(failure, {});
    return failure;
  }
  return std::move(resumed.report);
}

}  // namespace tfckpt::internal
