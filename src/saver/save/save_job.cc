#include "saver/save/save_job.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "checkpoint/metadata.h"
#include "checkpoint/v2/part.h"
#include "io/files.h"
#include "os/thread_role.h"
#include "publish/graphs.h"
#include "saver/ranks/rank_messages.h"
#include "saver/ranks/rank_plan.h"
#include "saver/save/capture.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Builds the `.meta` from the pieces that all ranks wrote, since no one rank need hold every
// variable.
absl::StatusOr<std::string> meta_graph_of(const Part& part) {
  std::vector<TensorView> views(part.pieces.size());
  for (size_t i = 0; i < views.size(); ++i) {
    views[i].name = part.pieces[i].name;
    views[i].dtype = part.pieces[i].dtype;
    views[i].shape = part.pieces[i].shape;
    if (part.pieces[i].box) views[i].box = *part.pieces[i].box;
  }
  return make_meta_graph(views);
}

// Whether hashing them all holds the caller for less long than copying those that cannot wait.
bool mostly_captured_at_once(const std::vector<TensorView*>& views) {
  uint64_t at_once = 0;
  uint64_t all = 0;
  for (const TensorView* view : views) {
    all += byte_size(*view);
    if (view->capture_at_once) at_once += byte_size(*view);
  }
  return at_once > all / 2;
}

}  // namespace

absl::StatusOr<std::shared_ptr<SaveJob>> SaveJob::begin(SaverContext& context, int64_t step,
                                                        const SaveOptions& options,
                                                        Clock::time_point start,
                                                        bool for_snapshot) {
  std::shared_ptr<SaveJob> job(new SaveJob(context, start));
  job->name_ = context.name_of(step);
  job->facts_ = {step, options.metrics, options.pin};
  job->metadata_ = options.metadata;
  job->metadata_.insert(context.options.metadata.begin(), context.options.metadata.end());
  TFCKPT_RETURN_IF_ERROR(job->plan(for_snapshot));
  job->attempt([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(
        job->rows_, IncrementalSave::begin(*context.directory.fs, context.rows,
                                           absl::MakeSpan(job->views_), job->part_options()));
    return absl::OkStatus();
  });
  return job;
}

absl::Status SaveJob::capture_variables(bool all_views) {
  const int64_t step = facts_.step;
  if (step < 0) {
    return absl::InvalidArgumentError(
        cat("cannot save the negative step ", step, " to ", context_.shown(context_.stem)));
  }
  TFCKPT_RETURN_IF_ERROR(
      annotate(check_metadata(metadata_), cat("cannot save ", context_.shown(name_))));
  if (const absl::Status failure = context_.half_restored(); !failure.ok()) {
    return absl::FailedPreconditionError(
        cat("cannot save step ", step, " until a restore succeeds for all the variables that a ",
            "failed one had changed: ", failure.message()));
  }
  TFCKPT_ASSIGN_OR_RETURN(
      Captured captured,
      capture(*context_.variables, {step, context_.step_dtype, context_.ranks.rank(),
                                    context_.options.write_object_graph, all_views}));
  views_ = std::move(captured.views);
  tensors_ = std::move(captured.tensors);
  return absl::OkStatus();
}

// Captures, and leaves each rank with the views that it writes.
absl::Status SaveJob::plan(bool for_snapshot) {
  if (context_.ranks.alone()) {  // It writes them all, so it needs no manifest.
    TFCKPT_RETURN_IF_ERROR(capture_variables(for_snapshot));
    TFCKPT_RETURN_IF_ERROR(context_.store->check_step(facts_.step));
    assignment_.base = context_.store->base();
    return absl::OkStatus();
  }

  const auto tell = [&]() -> absl::StatusOr<Manifest> {
    TFCKPT_RETURN_IF_ERROR(capture_variables(true));
    return make_manifest(name_, views_, context_.options.check_replicas);
  };
  const auto decide = [&](std::vector<Manifest>& manifests) -> absl::StatusOr<WritePlan> {
    TFCKPT_ASSIGN_OR_RETURN(WritePlan plan, plan_writes(manifests));
    TFCKPT_RETURN_IF_ERROR(context_.store->check_step(facts_.step));
    for (Assignment& assignment : plan) assignment.base = context_.store->base();
    return plan;
  };
  TFCKPT_ASSIGN_OR_RETURN(const WritePlan plan,
                          (context_.ranks.consult<Manifest, WritePlan>(tell, decide)));
  assignment_ = plan[static_cast<size_t>(context_.ranks.rank())];

  std::vector<TensorView> mine;
  for (size_t i = 0; i < views_.size(); ++i) {
    if (assignment_.includes(i)) mine.push_back(std::move(views_[i]));
  }
  views_ = std::move(mine);
  tensors_ = refs_to(views_);
  return absl::OkStatus();
}

// Runs a stage, and keeps its failure or exception unless there is an earlier one.
void SaveJob::attempt(absl::FunctionRef<absl::Status()> stage) {
  const os::ScopedRole role(&os::ThreadRole::opens_private_files);
  try {
    status_.Update(unless_out_of_memory(stage));
  } catch (...) {
    if (failed()) return;
    exception_ = std::current_exception();
    status_ = absl::AbortedError("the program's own code threw an exception");
  }
}

std::shared_ptr<SnapshotGate> SaveJob::take_snapshot(SnapshotMemory& memory, bool overlapped) {
  const SaverOptions& options = context_.options;
  if (rows_ && overlapped && mostly_captured_at_once(rows_->views()))
    run_through(Stage::kChooseRows);
  attempt([&]() -> absl::Status {
    const bool rows_later = rows_ && stage_ < Stage::kChooseRows;
    TFCKPT_ASSIGN_OR_RETURN(
        snapshot_, Snapshot::take(views_, memory,
                                  {options.snapshot_budget_bytes, options.transfer.max_threads,
                                   overlapped, rows_later}));
    return absl::OkStatus();
  });
  return snapshot_ ? snapshot_->gate() : nullptr;
}

// Runs the stages up to `last` that have not yet run.
void SaveJob::run_through(Stage last) {
  if (stage_ >= last) return;
  const auto begin_stage = [&](Stage stage) {
    if (stage <= stage_ || stage > last) return false;
    stage_ = stage;
    return true;
  };
  if (begin_stage(Stage::kChooseRows) && rows_ && !failed())
    attempt([this] { return choose_rows(); });
  // The copy comes before the rest, since the training thread may be waiting for it.
  if (last == Stage::kTransfer && snapshot_ && !failed())
    attempt([this] { return snapshot_->copy_deferred(); });
  // In a group even a rank that has failed takes part, or the others would wait for it.
  if (begin_stage(Stage::kPrepare) && !(failed() && context_.background_ranks.alone()))
    attempt([this] { return name_files(); });
  if (!begin_stage(Stage::kTransfer)) return;
  if (!failed()) attempt([this] { return write(); });
  if (snapshot_) status_.Update(snapshot_->close());
  tensors_ = std::vector<ViewRef>();
  views_ = std::vector<TensorView>();
}

absl::Status SaveJob::choose_rows() {
  const std::string& base = assignment_.base;
  return rows_->choose(base.empty() ? "" : context_.directory.path_of(base), context_.ranks.size());
}

absl::Status SaveJob::name_files() {
  Ranks& ranks = context_.background_ranks;
  const auto tell = [&] { return FileCount{data_files_for(tensors_.size(), rows_.get())}; };
  const auto make_room = [&](std::vector<FileCount>& told) -> absl::StatusOr<WriteTargets> {
    std::vector<int> first_files = {0};
    for (const FileCount& files : told)
      first_files.push_back(first_files.back() + static_cast<int>(files.count));
    TFCKPT_ASSIGN_OR_RETURN(prepared_save_, context_.store->prepare(name_, first_files.back()));
    const DataFiles& files = prepared_save_.files;
    return WriteTargets{files.to_write, files.shard_count, std::move(first_files)};
  };
  TFCKPT_ASSIGN_OR_RETURN(targets_, (ranks.consult<FileCount, WriteTargets>(tell, make_room)));
  return absl::OkStatus();
}

PartOptions SaveJob::part_options() const {
  PartOptions options;
  options.prefix = context_.directory.path_of(name_);
  options.alignment = context_.options.alignment;
  options.transfer = context_.options.transfer;
  options.find_nan = context_.options.on_nan != OnNan::kIgnore;
  return options;
}

int SaveJob::first_file() const {
  return targets_.first_files[static_cast<size_t>(context_.ranks.rank())];
}

absl::Status SaveJob::write() {
  const RunDirectory& directory = context_.directory;
  PartOptions options = part_options();
  const int end = targets_.first_files[static_cast<size_t>(context_.ranks.rank()) + 1];
  for (int file = first_file(); file < end; ++file)
    options.data_files.push_back(directory.path_of(targets_.data_files[static_cast<size_t>(file)]));
  absl::StatusOr<Part> part = write_part(*directory.fs, std::move(tensors_), options, rows_.get());
  if (absl::IsAlreadyExists(part.status())) {
    return absl::AbortedError(
        cat("another job has saved this step meanwhile: ", part.status().message()));
  }
  TFCKPT_ASSIGN_OR_RETURN(part_, std::move(part));
  return absl::OkStatus();
}

// Merges the parts and commits them. The chief runs it once every rank's data is durable.
absl::StatusOr<Totals> SaveJob::commit_parts(std::vector<Part> parts) {
  WrittenCheckpoint written;
  written.part = merge_parts(std::move(parts), context_.directory.path);
  NanVerdict verdict = context_.nan_guard.judge(context_, prepared_save_, facts_, written.part);
  if (absl::Status refusal = check_may_commit(context_, prepared_save_, verdict); !refusal.ok()) {
    // No index will ever name these, even where they have their final names.
    for (const std::string& file : written.part.shards)
      remove_quietly(*context_.directory.fs, file);
    return refusal;
  }
  if (verdict.mark) facts_.nan_since = verdict.mark->since;
  facts_.before_more_nan = verdict.before_more_nan;
  written.part.notes = {std::move(metadata_), verdict.mark, context_.options.allow_nan};
  written.shard_count = prepared_save_.files.shard_count;
  if (context_.options.write_meta_graph) {
    TFCKPT_ASSIGN_OR_RETURN(written.meta, meta_graph_of(written.part));
  }
  const Totals totals{written.part.bytes, written.part.bytes_written};
  Mirror::LocalChange change(context_.mirror.get(), name_);
  const absl::Status committed = context_.store->commit(prepared_save_, facts_, std::move(written));
  if (committed.ok()) change.saved(facts_.step);
  TFCKPT_RETURN_IF_ERROR(context_.ranks.alone() ? committed : annotate(committed, "rank 0"));
  ignoring_out_of_memory(
      [&] { context_.nan_guard.committed(context_, prepared_save_, std::move(verdict)); });
  return totals;
}

absl::StatusOr<SaveReport> SaveJob::commit() {
  const os::ScopedRole role(&os::ThreadRole::opens_private_files);
  transfer();
  // After a failure each rank removes its temporary data files. One with its final name may be
  // part of a checkpoint by now, and is for the store to judge.
  absl::Cleanup remove_own_files = [this, files = part_.shards] {
    for (const std::string& file : files) {
      if (!temporary_stem(file).empty()) remove_quietly(*context_.directory.fs, file);
    }
  };
  const auto tell = [&]() -> absl::StatusOr<Part> {
    TFCKPT_RETURN_IF_ERROR(status_);
    return std::move(part_);
  };
  const absl::StatusOr<Totals> totals = context_.background_ranks.consult<Part, Totals>(
      tell, [&](std::vector<Part>& parts) { return commit_parts(std::move(parts)); });
  SaveReport report{context_.shown(name_), facts_.step, {}};
  if (!totals.ok()) {
    const absl::Status failure = annotate(totals.status(), cat("cannot save ", report.prefix));
    return context_.store ? context_.store->explain_failure(prepared_save_, failure) : failure;
  }
  std::move(remove_own_files).Cancel();
  // Without its hashes the next save reads this checkpoint back, and no more.
  if (rows_) ignoring_out_of_memory([&] { rows_->committed(first_file(), targets_.shard_count); });

  report.stats.bytes = totals->bytes;
  report.stats.bytes_written = totals->bytes_written;
  const Clock::time_point end = Clock::now();
  report.stats.elapsed = end - start_;
  report.stats.stall = returned_.value_or(end) - start_;
  if (snapshot_) report.stats.stall += snapshot_->gate()->held();
  return report;
}

}  // namespace tfckpt::internal
