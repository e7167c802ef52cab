#include "saver/save/save_job.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "checkpoint/v2/part.h"
#include "publish/graphs.h"
#include "saver/ranks/rank_messages.h"
#include "saver/ranks/rank_plan.h"
#include "saver/save/capture.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// From the pieces rather than the views, because no one rank need hold every variable.
absl::StatusOr<std::string> meta_graph_of(const Part& part) {
  std::vector<TensorView> views(part.pieces.size());
  for (size_t i = 0; i < views.size(); ++i) {
    views[i].name = part.pieces[i].name;
    views[i].dtype = part.pieces[i].dtype;
    views[i].shape = part.pieces[i].shape;
    views[i].box = part.pieces[i].box;
  }
  return make_meta_graph(views);
}

void remove_shards(FileSystem& fs, const std::vector<std::string>& shards) {
  for (const std::string& shard : shards) fs.remove(shard).IgnoreError();
}

}  // namespace

absl::StatusOr<std::shared_ptr<SaveJob>> SaveJob::begin(SaverContext& context, int64_t step,
                                                        const SaveOptions& options,
                                                        Clock::time_point start) {
  std::shared_ptr<SaveJob> job(new SaveJob(context, start));
  job->checkpoint_.name = context.name_of(step);
  job->checkpoint_.step = step;
  job->checkpoint_.metrics = options.metrics;
  job->checkpoint_.pin = options.pin;
  if (context.ranks.alone()) {
    TFCKPT_RETURN_IF_ERROR(job->capture_variables());
    TFCKPT_RETURN_IF_ERROR(context.store->admit(step));
  } else {
    TFCKPT_RETURN_IF_ERROR(job->share_out());
  }
  return job;
}

absl::Status SaveJob::capture_variables() {
  const int64_t step = checkpoint_.step;
  if (step < 0) {
    return absl::InvalidArgumentError(
        cat("cannot save the negative step ", step, " to ", context_.shown(context_.stem)));
  }
  if (const absl::Status spoiled = context_.spoiled(); !spoiled.ok()) {
    return absl::FailedPreconditionError(
        cat("cannot save step ", step, " until a restore succeeds for all the variables that a ",
            "failed one had changed: ", spoiled.message()));
  }
  TFCKPT_ASSIGN_OR_RETURN(
      views_, capture(*context_.variables, {step, context_.step_dtype, context_.ranks.rank(),
                                            context_.options.write_object_graph}));
  return absl::OkStatus();
}

// Leaves each rank with the views that it writes. The chief prepares the directory here, since
// that clears temporary files away and so must come before anybody writes one.
absl::Status SaveJob::share_out() {
  const auto tell = [&]() -> absl::StatusOr<std::string> {
    TFCKPT_RETURN_IF_ERROR(capture_variables());
    return encode_manifest(checkpoint_.name, views_, context_.options.check_replicas);
  };
  const auto decide = [&](Ranks::Messages& manifests) -> absl::StatusOr<std::string> {
    TFCKPT_ASSIGN_OR_RETURN(std::vector<std::string> answer, plan_ranks(manifests));
    TFCKPT_RETURN_IF_ERROR(context_.store->admit(checkpoint_.step));
    TFCKPT_ASSIGN_OR_RETURN(answer.emplace_back(), context_.store->prepare(checkpoint_.name));
    return encode_strings(answer);
  };
  TFCKPT_ASSIGN_OR_RETURN(const std::string bytes, context_.ranks.consult(tell, decide));
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> answer, decode_strings(bytes));
  if (answer.size() != static_cast<size_t>(context_.ranks.size()) + 1) {
    return absl::InternalError("the ranks did not all make the same call");
  }
  previous_ = answer.back();

  std::vector<TensorView> mine;
  for (size_t i = 0; i < views_.size(); ++i) {
    if (is_assigned(answer[static_cast<size_t>(context_.ranks.rank())], i)) {
      mine.push_back(std::move(views_[i]));
    }
  }
  views_ = std::move(mine);
  return absl::OkStatus();
}

void SaveJob::attempt(absl::FunctionRef<absl::Status()> stage) {
  if (failed()) return;
  try {
    status_ = unless_out_of_memory(stage);
  } catch (...) {
    exception_ = std::current_exception();
    status_ = absl::AbortedError("the program's own code threw an exception");
  }
}

std::shared_ptr<SnapshotGate> SaveJob::take_snapshot(Buffer& buffer, bool overlapped) {
  const SaverOptions& options = context_.options;
  attempt([&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(snapshot_, Snapshot::take(views_, buffer,
                                                      {options.snapshot_budget_bytes,
                                                       options.transfer.max_threads, overlapped}));
    return absl::OkStatus();
  });
  return snapshot_ ? snapshot_->gate() : nullptr;
}

absl::Status SaveJob::write() {
  if (snapshot_) TFCKPT_RETURN_IF_ERROR(snapshot_->copy_deferred());
  if (!previous_) {
    TFCKPT_ASSIGN_OR_RETURN(previous_, context_.store->prepare(checkpoint_.name));
  }
  PartOptions options;
  options.prefix = context_.directory.path_of(checkpoint_.name);
  if (!previous_->empty()) options.previous_prefix = context_.directory.path_of(*previous_);
  options.alignment = context_.options.alignment;
  options.transfer = context_.options.transfer;
  TFCKPT_ASSIGN_OR_RETURN(checkpoint_.part, write_part(*context_.directory.fs, views_, options));
  return absl::OkStatus();
}

void SaveJob::transfer() {
  if (std::exchange(transferred_, true)) return;
  attempt([this] { return write(); });
  if (snapshot_) status_.Update(snapshot_->close());
  views_ = std::vector<TensorView>();
}

// The chief commits once every rank has reported its data durable.
absl::Status SaveJob::commit_together(TransferStats& stats) {
  Ranks& ranks = context_.commit_ranks;
  const auto tell = [&]() -> absl::StatusOr<std::string> {
    TFCKPT_RETURN_IF_ERROR(status_);
    return ranks.alone() ? "" : encode_part(checkpoint_.part);
  };
  const auto decide = [&](Ranks::Messages& parts) -> absl::StatusOr<std::string> {
    Part& part = checkpoint_.part;
    if (!ranks.alone()) {
      TFCKPT_ASSIGN_OR_RETURN(part, merge_parts(parts, context_.directory.path));
    }
    if (context_.options.write_meta_graph) {
      TFCKPT_ASSIGN_OR_RETURN(checkpoint_.meta, meta_graph_of(part));
    }
    std::string totals = encode_strings({cat(part.bytes), cat(part.bytes_written)});
    const absl::Status committed = context_.store->commit(std::move(checkpoint_));
    TFCKPT_RETURN_IF_ERROR(ranks.alone() ? committed : annotate(committed, "rank 0"));
    return totals;
  };
  TFCKPT_ASSIGN_OR_RETURN(const std::string bytes, ranks.consult(tell, decide));
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> totals, decode_strings(bytes));
  if (totals.size() == 2 && absl::SimpleAtoi(totals[0], &stats.bytes) &&
      absl::SimpleAtoi(totals[1], &stats.bytes_written)) {
    return absl::OkStatus();
  }
  return absl::InternalError("the ranks did not all make the same call");
}

absl::StatusOr<SaveReport> SaveJob::commit() {
  transfer();
  SaveReport report{context_.shown(checkpoint_.name), checkpoint_.step, {}};
  const std::vector<std::string> own_shards = checkpoint_.part.shards;
  if (const absl::Status status = commit_together(report.stats); !status.ok()) {
    // Only those that still have their temporary names are found.
    remove_shards(*context_.directory.fs, own_shards);
    return annotate(status, cat("cannot save ", report.prefix));
  }
  const Clock::time_point end = Clock::now();
  report.stats.elapsed = end - start_;
  report.stats.stall = returned_.value_or(end) - start_;
  if (snapshot_) report.stats.stall += snapshot_->gate()->held();
  return report;
}

}  // namespace tfckpt::internal
