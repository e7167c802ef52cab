// In a group, each stage ends with the ranks agreeing on its outcome. So they all restore one
// checkpoint, and all fall back when any of them finds damage.

#include "saver/restore/resuming.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/open.h"
#include "locate/open_path.h"
#include "saver/ranks/rank_messages.h"
#include "saver/restore/restoration.h"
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
void warn_once(const SaverContext& context, const Pieces&... pieces) {
  if (context.ranks.is_chief()) warn(pieces...);
}

// What no rank takes, from each one's sorted list of what it does not.
absl::StatusOr<std::string> unused_by_all(Ranks::Messages& lists) {
  TFCKPT_ASSIGN_OR_RETURN(std::vector<std::string> common, decode_strings(lists[0]));
  for (size_t rank = 1; rank < lists.size() && !common.empty(); ++rank) {
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> theirs, decode_strings(lists[rank]));
    std::vector<std::string> both;
    std::set_intersection(common.begin(), common.end(), theirs.begin(), theirs.end(),
                          std::back_inserter(both));
    common = std::move(both);
  }
  return encode_strings(common);
}

absl::StatusOr<std::vector<std::string>> match_together(Ranks& ranks, Restoration& restoration) {
  const auto tell = [&]() -> absl::StatusOr<std::string> {
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string>* unused, restoration.match());
    return encode_strings(*unused);
  };
  TFCKPT_ASSIGN_OR_RETURN(const std::string unused, ranks.consult(tell, unused_by_all));
  return decode_strings(unused);
}

absl::StatusOr<RestoreReport> run_together(SaverContext& context, const RestoreRequest& request,
                                           Restoration& restoration, bool has_fallback) {
  Ranks& ranks = context.ranks;
  TFCKPT_ASSIGN_OR_RETURN(std::vector<std::string> unused, match_together(ranks, restoration));
  if (!unused.empty() && request.purpose == RestorePurpose::kResume &&
      !context.options.allow_unused) {
    constexpr size_t kMostNames = 200;
    return absl::FailedPreconditionError(
        cat("cannot resume from ", request.checkpoint.prefix(), ": no variable takes ",
            quote_list(unused, kMostNames),
            ", so the next saves would drop that; bind it, or set SaverOptions::allow_unused"));
  }
  TFCKPT_RETURN_IF_ERROR(ranks.all([&] { return restoration.prepare(has_fallback); }));
  TFCKPT_RETURN_IF_ERROR(ranks.all([&] { return restoration.load(); }));
  RestoreReport report;
  TFCKPT_RETURN_IF_ERROR(ranks.all([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(report, restoration.finish());
    return absl::OkStatus();
  }));
  report.unused = std::move(unused);
  return report;
}

// Restores, and keeps track of whether the variables are fit to be saved.
absl::StatusOr<Resumed> restore_guarded(SaverContext& context, const Checkpoint& checkpoint,
                                        const RestoreOptions& options, RestorePurpose purpose,
                                        bool has_fallback, VariableSet::Listing begun) {
  const RestoreRequest request{checkpoint, options, purpose, context.ranks.rank(),
                               context.ranks.size()};
  Restoration restoration(*context.variables, request, context.options.transfer, std::move(begun));
  const auto stages = [&] { return run_together(context, request, restoration, has_fallback); };
  TFCKPT_ASSIGN_OR_RETURN(RestoreReport report, restoration.run(stages));
  return Resumed{std::move(report), restoration.step()};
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

// DataLoss if, and only if, the checkpoint is provably damaged.
absl::StatusOr<Resumed> resume_from(SaverContext& context, const std::string& name,
                                    const RestoreOptions& options, bool has_fallback) {
  absl::StatusOr<OpenCheckpoint> opened;
  VariableSet::Listing begun =
      list_while_opening(*context.variables, context.options.transfer,
                         [&] { opened = open_together(context, context.directory.path_of(name)); });
  TFCKPT_ASSIGN_OR_RETURN(const OpenCheckpoint checkpoint, std::move(opened));
  TFCKPT_ASSIGN_OR_RETURN(Resumed resumed,
                          restore_guarded(context, *checkpoint, options, RestorePurpose::kResume,
                                          has_fallback, std::move(begun)));
  resumed.report.prefix = context.shown(name);

  const std::optional<size_t> step = checkpoint->find_step();
  const bool narrow = step && checkpoint->dtype(*step) == DType::kInt32;
  context.step_dtype = narrow ? DType::kInt32 : DType::kInt64;
  if (!resumed.step) {
    warn_once(context, resumed.report.prefix, " has no global_step",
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
    auto opened = open_path(*context.directory.fs, path, kDefaultLatestFilename);
    if (opened.ok()) checkpoint = *opened;
    return annotate(opened.status(), "SaverOptions::init_from");
  };
  TFCKPT_ASSIGN_OR_RETURN(const std::string prefix,
                          context.ranks.ask_chief([&]() -> absl::StatusOr<std::string> {
                            TFCKPT_RETURN_IF_ERROR(open(options.init_from));
                            return checkpoint->prefix();
                          }));
  TFCKPT_RETURN_IF_ERROR(
      context.ranks.all([&] { return checkpoint ? absl::OkStatus() : open(prefix); }));
  TFCKPT_ASSIGN_OR_RETURN(Resumed warm, restore_guarded(context, *checkpoint, options.init_options,
                                                        RestorePurpose::kWarmStart, false, {}));
  warm.report.init_prefix = std::exchange(warm.report.prefix, "");
  return std::move(warm.report);
}

absl::StatusOr<RestoreReport> start_afresh(SaverContext& context) {
  RestoreReport report;
  if (!context.options.init_from.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(report, warm_start(context));
  }
  TFCKPT_RETURN_IF_ERROR(context.ranks.all([&] {
    const absl::Status spoiled = context.spoiled();
    if (spoiled.ok()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        cat("cannot start afresh, because a restore failed after it had changed variables: ",
            spoiled.message()));
  }));
  if (context.store) context.store->resumed("", std::nullopt, {});
  return report;
}

absl::StatusOr<std::vector<std::string>> find_candidates(SaverContext& context) {
  const auto tell = [&]() -> absl::StatusOr<std::string> {
    TFCKPT_RETURN_IF_ERROR(context.variables->status());
    return "";
  };
  const auto decide = [&](Ranks::Messages&) -> absl::StatusOr<std::string> {
    TFCKPT_ASSIGN_OR_RETURN(const auto candidates, context.store->resume_candidates());
    return encode_strings(candidates);
  };
  TFCKPT_ASSIGN_OR_RETURN(const std::string candidates, context.ranks.consult(tell, decide));
  return decode_strings(candidates);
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
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> candidates, find_candidates(context));
  if (candidates.empty()) return start_afresh(context);

  std::vector<SkippedCheckpoint> skipped;
  std::vector<std::string> damaged;
  for (const std::string& name : candidates) {
    absl::StatusOr<Resumed> resumed =
        resume_from(context, name, options, name != candidates.back());
    if (absl::IsDataLoss(resumed.status())) {
      warn_once(context, "passing over ", context.shown(name), ": ", resumed.status().message());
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
    if (context.store) context.store->resumed(name, resumed->step, damaged);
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
  TFCKPT_ASSIGN_OR_RETURN(const std::string name,
                          context.ranks.ask_chief([&] { return context.store->own_name(path); }));
  TFCKPT_ASSIGN_OR_RETURN(Resumed resumed, resume_from(context, name, options, false));
  const absl::Status rewound =
      context.ranks.on_chief([&] { return context.store->rewind(name, resumed.step); });
  if (!rewound.ok()) {
    // The variables have gone back, but the run may not have.
    const absl::Status failure = annotate(rewound, cat("cannot rewind to ", context.shown(name)));
    context.variables->note_failed_restore(failure, {});
    return failure;
  }
  return std::move(resumed.report);
}

}  // namespace tfckpt::internal
