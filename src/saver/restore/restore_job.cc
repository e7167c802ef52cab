#include "saver/restore/restore_job.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/out_of_memory.h"
#include "base/parallel.h"
#include "base/text.h"
#include "saver/restore/listing.h"
#include "saver/restore/tied_variables.h"
#include "saver/restore/transforms.h"
#include "tensor/casting_view.h"
#include "tensor/rearranged_view.h"
#include "tensor/views.h"
#include "tfckpt/cast.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// An error from the user's own code says nothing about the checkpoint.
absl::Status not_as_damage(const absl::Status& status) {
  return absl::IsDataLoss(status) ? absl::InvalidArgumentError(status.message()) : status;
}

// The tensors that no rank takes: the intersection of the ranks' sorted lists of unused ones.
absl::StatusOr<Names> unused_by_all(std::vector<Names>& lists) {
  Names common = std::move(lists[0]);
  for (size_t rank = 1; rank < lists.size(); ++rank) {
    Names both;
    std::set_intersection(common.begin(), common.end(), lists[rank].begin(), lists[rank].end(),
                          std::back_inserter(both));
    common = std::move(both);
  }
  return common;
}

// Whether the view's value is computed from the tensor in memory, rather than streamed.
bool needs_whole_tensor(const Fill& fill, const TensorView& view) {
  if (fill.kind != Fill::kTransformed) return fill.kind == Fill::kStep;
  if (fill.transform != nullptr) return !can_stream(*fill.transform, view.dtype);
  return fill.axes == nullptr || holds_strings(view.dtype);
}

// Takes a tensor's bytes so that they are verified, and keeps none.
class Discarder final : public Copier {
 public:
  absl::Status read(uint64_t /*offset*/, absl::Span<uint8_t> /*out*/) override {
    return absl::InternalError("what was discarded cannot be read");
  }
  absl::Status write(uint64_t /*offset*/, absl::Span<const uint8_t> /*in*/) override {
    return absl::OkStatus();
  }
};

}  // namespace

RestoreJob::RestoreJob(const VariableSet& variables, const RestoreRequest& request,
                       const TransferOptions& transfer)
    : variables_(variables),
      sources_(variables.sources()),
      request_(request),
      transfer_(transfer),
      silent_{transfer.max_threads, transfer.direct_io, nullptr},
      plain_(request.checkpoint) {}

RestoreJob::~RestoreJob() {
  for (size_t source = finished_; source < sources_.size(); ++source) {
    ignoring_out_of_memory([&] { sources_[source]->abandon_restore(); });
  }
}

absl::StatusOr<RestoreReport> RestoreJob::run(Ranks& ranks) {
  absl::StatusOr<RestoreReport> report = absl::UnknownError("an exception ended the restore");
  {
    const absl::Cleanup note = [&] {
      try {
        note_outcome(report);
      } catch (const std::bad_alloc&) {
        if (!report.ok()) variables_.note_all_spoiled(report.status());
        report = out_of_memory();
      }
    };
    report = unless_out_of_memory([&] { return run_stages(ranks); });
  }
  return report;
}

absl::StatusOr<RestoreReport> RestoreJob::run_stages(Ranks& ranks) {
  TFCKPT_ASSIGN_OR_RETURN(Names unused,
                          (ranks.consult<Names, Names>([this] { return match(); }, unused_by_all)));
  if (!unused.empty() && !request_.allow_unused) {
    constexpr size_t kMostNames = 200;
    return absl::FailedPreconditionError(
        cat("cannot resume from ", request_.checkpoint.prefix(), ": no variable takes ",
            quote_list(unused, kMostNames),
            ", so the next saves would drop that; bind it, or set SaverOptions::allow_unused"));
  }
  TFCKPT_RETURN_IF_ERROR(ranks.all([this] { return prepare(); }));
  TFCKPT_RETURN_IF_ERROR(ranks.all([this] { return load(); }));
  RestoreReport report;
  TFCKPT_RETURN_IF_ERROR(ranks.all([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(report, finish());
    return absl::OkStatus();
  }));
  report.unused = std::move(unused);
  return report;
}

void RestoreJob::note_outcome(const absl::StatusOr<RestoreReport>& outcome) const {
  if (!touched_) return;
  std::vector<std::string> names;
  if (outcome.ok()) {
    for (const auto* left : {&outcome->missing, &outcome->mismatched, &outcome->excluded}) {
      names.insert(names.end(), left->begin(), left->end());
    }
    return variables_.note_restore(names);
  }
  if (finishing_) {
    names = plain_.names(listing_.views.size());
    for (const TensorView& view : listing_.views) names.push_back(view.name);
  } else {
    // What a fallback may lack was verified, and was read in full before the damage showed.
    const bool falls_back = request_.has_fallback && absl::IsDataLoss(outcome.status());
    for (const ReadTarget& target : direct_) {
      if (falls_back && fallback_may_lack(target)) continue;
      names.emplace_back(target.view ? std::string_view(target.view->name)
                                     : request_.checkpoint.name(target.tensor));
    }
  }
  variables_.note_failed_restore(outcome.status(), names);
}

absl::StatusOr<Names> RestoreJob::match() {
  TFCKPT_ASSIGN_OR_RETURN(listing_, list_for(request_, variables_, plain_));
  absl::StatusOr<Matching> matching = internal::match(request_, listing_.views, plain_);
  if (!matching.ok()) return explain_mismatch(matching.status());
  // Only an object graph that could be read proves a name missing.
  if (!matching->report.missing.empty()) {
    TFCKPT_RETURN_IF_ERROR(request_.checkpoint.lookup_failure());
  }
  matching_ = *std::move(matching);
  return std::move(matching_.report.unused);
}

absl::Status RestoreJob::prepare() {
  const Checkpoint& checkpoint = request_.checkpoint;
  if (request_.purpose != RestorePurpose::kWarmStart) {
    TFCKPT_ASSIGN_OR_RETURN(step_, checkpoint.step());
  }
  group_by_source();
  TFCKPT_RETURN_IF_ERROR(
      check_tied_variables(checkpoint, listing_.views, matching_.fills, silent_));

  std::vector<ReadTarget> early;
  direct_.reserve(matching_.fills.size());
  for (const Fill& fill : matching_.fills) {
    TFCKPT_RETURN_IF_ERROR(route(fill, listing_.views[fill.view], early));
  }
  plain_.add_targets(direct_);
  matching_.report.stats.bytes += plain_.bytes();
  TFCKPT_RETURN_IF_ERROR(read(early, direct_.empty()));
  if (request_.has_fallback) {
    std::vector<ReadTarget> at_risk;
    std::copy_if(direct_.begin(), direct_.end(), std::back_inserter(at_risk),
                 [&](const ReadTarget& target) { return fallback_may_lack(target); });
    TFCKPT_RETURN_IF_ERROR(verify(std::move(at_risk)));
  }
  for (size_t source = 0; source < listing_.ranges.size(); ++source) {
    const absl::Status status = sources_[source]->check_restore(filled_by(source));
    if (!status.ok()) return annotate(not_as_damage(status), checkpoint.prefix());
  }
  return absl::OkStatus();
}

// Names that are found through the object graph go missing when that is damaged.
absl::Status RestoreJob::explain_mismatch(const absl::Status& mismatch) const {
  if (const auto graph = request_.checkpoint.find_exact(kObjectGraphKey)) {
    TFCKPT_RETURN_IF_ERROR(verify({{*graph, nullptr}}));
  }
  return mismatch;
}

// Drops the views that get no value, so that each source's filled ones lie side by side.
void RestoreJob::group_by_source() {
  std::vector<TensorView>& views = listing_.views;
  std::vector<Fill>& fills = matching_.fills;
  size_t kept = 0;
  const auto keep_up_to = [&](size_t end) {
    for (; kept < fills.size() && fills[kept].view < end; ++kept) {
      if (fills[kept].view != kept) views[kept] = std::move(views[fills[kept].view]);
      fills[kept].view = kept;
    }
    return kept;
  };
  for (VariableSet::Listing::Range& range : listing_.ranges) {
    range.begin = keep_up_to(range.begin);
    range.end = keep_up_to(range.end);
  }
  views.resize(keep_up_to(views.size()));
}

absl::Span<const TensorView> RestoreJob::filled_by(size_t source) const {
  const auto [begin, end] = listing_.ranges[source];
  return absl::MakeConstSpan(listing_.views).subspan(begin, end - begin);
}

// The value of a view that is not simply the stored one.
absl::StatusOr<Tensor> RestoreJob::compute(const Fill& fill, const TensorView& view) const {
  const Checkpoint& checkpoint = request_.checkpoint;
  TFCKPT_ASSIGN_OR_RETURN(Tensor stored,
                          fill.kind == Fill::kStep
                              ? Tensor::from_values(std::vector{step_.value_or(0)}, {})
                              : checkpoint.read_tensor(fill.tensor, std::nullopt, silent_));

  const auto convert = [&]() -> absl::StatusOr<Tensor> {
    if (fill.axes != nullptr) {
      TFCKPT_ASSIGN_OR_RETURN(stored, transpose(*fill.axes)(stored, stored));
    }
    if (fill.transform == nullptr) return cast(stored, view.dtype);
    TFCKPT_ASSIGN_OR_RETURN(stored, cast(stored, dtype_after_cast(fill, view)));
    TFCKPT_ASSIGN_OR_RETURN(const Tensor current, copy_from_view(view));
    TFCKPT_ASSIGN_OR_RETURN(Tensor result, (*fill.transform)(stored, current));
    TFCKPT_RETURN_IF_ERROR(check_transformed(result.dtype(), result.shape(), view));
    return result;
  };
  absl::StatusOr<Tensor> value = convert();
  if (value.ok()) return value;
  return cannot_restore(view, value.status());
}

absl::Status RestoreJob::cannot_restore(const TensorView& view, const absl::Status& cause) const {
  return annotate(not_as_damage(cause),
                  cat("cannot restore ", quote(view.name), " from ", request_.checkpoint.prefix()));
}

DType RestoreJob::dtype_after_cast(const Fill& fill, const TensorView& view) const {
  const DType stored = request_.checkpoint.dtype(fill.tensor);
  const bool casts = request_.options.cast_floats && is_floating(stored) && is_floating(view.dtype);
  return casts ? view.dtype : stored;
}

// Decides when and where the view's value is read.
absl::Status RestoreJob::route(const Fill& fill, const TensorView& view,
                               std::vector<ReadTarget>& early) {
  const Checkpoint& checkpoint = request_.checkpoint;
  matching_.report.stats.bytes += byte_size(view);
  if (needs_whole_tensor(fill, view)) {
    TFCKPT_ASSIGN_OR_RETURN(Tensor value, compute(fill, view));
    if (view.staged) return copy_to_view(value, view);
    held_back_.emplace_back(&view, std::move(value));
    return absl::OkStatus();
  }

  // From the variable back to the file, each step wraps the target of the one before.
  const TensorView* target = &view;
  std::vector<int> order;
  if (fill.kind == Fill::kTransformed) {
    absl::StatusOr<Landing> landing =
        plan_landing({dtype_after_cast(fill, view), checkpoint.shape(fill.tensor)}, fill.axes,
                     fill.transform, view);
    if (!landing.ok()) return cannot_restore(view, landing.status());
    if (!landing->part) return absl::OkStatus();
    target = &stand_ins_.emplace_back(*std::move(landing->part));
    order = std::move(landing->order);
  }
  std::optional<Box> box = target->box;
  if (box && !order.empty()) box = reordered(*box, inverse_order(order));
  TFCKPT_RETURN_IF_ERROR(checkpoint.check_backed(fill.tensor, box));

  // An optional variable is held back too: if this checkpoint proves damaged, the one that
  // replaces it may have no value to overwrite it with.
  const bool holds_back = !view.staged && (request_.options.all_or_nothing || view.optional);
  if (holds_back) {
    TFCKPT_ASSIGN_OR_RETURN(target, hold_back(*target));
  }
  if (!order.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(TensorView rearranged, as_stored(*target, order));
    target = &stand_ins_.emplace_back(std::move(rearranged));
  }
  if (fill.kind != Fill::kAsStored && checkpoint.dtype(fill.tensor) != view.dtype) {
    const DType stored = checkpoint.dtype(fill.tensor);
    const absl::Status castable = cast_elements(stored, nullptr, view.dtype, nullptr, 0);
    if (!castable.ok()) return cannot_restore(view, castable);
    target = &stand_ins_.emplace_back(casting_view(*target, stored));
  }
  (view.staged || holds_back ? early : direct_).push_back({fill.tensor, target});
  return absl::OkStatus();
}

// Gives a view of new memory, which finish() copies to `view`.
absl::StatusOr<const TensorView*> RestoreJob::hold_back(const TensorView& view) {
  TensorView& copy = stand_ins_.emplace_back(view);
  copy.copier = nullptr;
  // The tensor is seen by nobody until the read has filled it.
  TFCKPT_ASSIGN_OR_RETURN(Tensor value,
                          Tensor::create(view.dtype, view.held_shape(), [&copy](void* elements) {
                            copy.data = elements;
                            return absl::OkStatus();
                          }));
  held_back_.emplace_back(&view, std::move(value));
  return &copy;
}

// An older checkpoint may be from fewer ranks. Its tables may be smaller too, and copy_overlap()
// would then keep rows of this one, so with that nothing is read into place until all is verified.
bool RestoreJob::fallback_may_lack(const ReadTarget& target) const {
  const auto& transforms = request_.options.transforms;
  const auto overlaps = [](const auto& rule) { return is_copy_overlap(rule.second); };
  return std::any_of(transforms.begin(), transforms.end(), overlaps) ||
         request_.options.allow_missing || request_.options.allow_shape_mismatch ||
         (target.view != nullptr && target.view->per_rank && request_.rank > 0);
}

// Checks what the targets would read, and no other slice of their tensors.
absl::Status RestoreJob::verify(std::vector<ReadTarget> targets) const {
  if (targets.empty()) return absl::OkStatus();
  std::deque<TensorView> boxes;
  for (ReadTarget& target : targets) {
    target.memory = nullptr;
    const TensorView* view = std::exchange(target.view, nullptr);
    if (view == nullptr || !view->box || holds_strings(view->dtype)) continue;
    TensorView& box = boxes.emplace_back(*view);
    box.data = nullptr;
    box.copier = std::make_shared<Discarder>();
    target.view = &box;
  }
  return request_.checkpoint.read(targets, silent_);
}

absl::Status RestoreJob::read(const std::vector<ReadTarget>& targets, bool report_progress) const {
  if (targets.empty()) return absl::OkStatus();
  absl::Status status = request_.checkpoint.read(targets, report_progress ? transfer_ : silent_);
  if (!absl::IsDataLoss(status)) return status;

  // Checksums are taken in the variables' memory, so a mismatch is proof of damage only if it
  // shows without them too.
  TFCKPT_RETURN_IF_ERROR(verify(targets));
  return absl::FailedPreconditionError(
      cat(status.message(), " -- yet a second look found the files whole. Variables may overlap, ",
          "or have changed during the restore, or the storage is unreliable"));
}

absl::Status RestoreJob::load() {
  touched_ = !direct_.empty();
  // Planning the read leaves a core idle. But past a point, the names must wait for its memory.
  const bool beside = plain_.count() >= 1000 && plain_.count() <= 250'000;
  return side_by_side(
      beside ? transfer_.max_threads : 1, [this] { return read(direct_, true); },
      [this] {
        plain_names_ = plain_.names(matching_.fills.size());
        return absl::OkStatus();
      });
}

absl::StatusOr<RestoreReport> RestoreJob::finish() {
  touched_ = finishing_ = true;
  for (const auto& [view, value] : held_back_) {
    TFCKPT_RETURN_IF_ERROR(not_as_damage(copy_to_view(value, *view)));
  }
  while (finished_ < listing_.ranges.size()) {
    const size_t source = finished_++;
    TFCKPT_RETURN_IF_ERROR(not_as_damage(sources_[source]->finish_restore(filled_by(source))));
  }
  RestoreReport report =
      finish_report(std::move(matching_), absl::MakeSpan(listing_.views), std::move(plain_names_));
  report.prefix = request_.checkpoint.prefix();
  report.step = step_.value_or(0);
  report.stats.stall = report.stats.elapsed = std::chrono::steady_clock::now() - start_;
  return report;
}

}  // namespace tfckpt::internal
