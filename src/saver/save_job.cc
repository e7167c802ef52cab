#include "saver/save_job.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/text.h"
#include "bundle/part.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<std::shared_ptr<SaveJob>> SaveJob::begin(SaverContext& context, int64_t step,
                                                        const SaveOptions& options,
                                                        Clock::time_point start) {
  if (step < 0) {
    return absl::InvalidArgumentError(
        cat("cannot save the negative step ", step, " to ", context.shown(context.stem)));
  }
  if (!context.spoiled.ok()) {
    return absl::FailedPreconditionError(
        cat("cannot save step ", step, " until a restore succeeds, because one failed after it ",
            "had changed variables: ", context.spoiled.message()));
  }
  TFCKPT_RETURN_IF_ERROR(context.store->admit(step));

  std::shared_ptr<SaveJob> job(new SaveJob(context, start));
  TFCKPT_ASSIGN_OR_RETURN(job->capture_,
                          capture(*context.variables, step, context.step_dtype, context.options));
  NewCheckpoint& checkpoint = job->checkpoint_;
  checkpoint.name = context.name_of(step);
  checkpoint.step = step;
  checkpoint.metrics = options.metrics;
  checkpoint.pin = options.pin;
  checkpoint.meta = std::move(job->capture_.meta);
  return job;
}

absl::StatusOr<std::shared_ptr<SnapshotGate>> SaveJob::take_snapshot(Buffer& buffer,
                                                                     bool overlapped) {
  const SaverOptions& options = context_.options;
  TFCKPT_ASSIGN_OR_RETURN(snapshot_, Snapshot::take(capture_.views, buffer,
                                                    {options.snapshot_budget_bytes,
                                                     options.transfer.max_threads, overlapped}));
  snapshot_taken_ = Clock::now();
  return snapshot_ ? snapshot_->gate() : nullptr;
}

absl::Status SaveJob::write() {
  if (snapshot_) TFCKPT_RETURN_IF_ERROR(snapshot_->copy_deferred());
  TFCKPT_ASSIGN_OR_RETURN(const std::string previous, context_.store->prepare(checkpoint_.name));

  PartOptions options;
  options.prefix = context_.directory.path_of(checkpoint_.name);
  if (!previous.empty()) options.previous_prefix = context_.directory.path_of(previous);
  options.alignment = context_.options.alignment;
  options.transfer = context_.options.transfer;
  TFCKPT_ASSIGN_OR_RETURN(checkpoint_.part,
                          write_part(*context_.directory.fs, capture_.views, options));
  return absl::OkStatus();
}

absl::Status SaveJob::write_and_release() {
  // An exception from a copier must not leave the training thread waiting.
  const absl::Cleanup release = [this] {
    if (snapshot_) snapshot_->close().IgnoreError();
    capture_.views = std::vector<TensorView>();
  };
  TFCKPT_RETURN_IF_ERROR(write());
  absl::Status unchanged = snapshot_ ? snapshot_->close() : absl::OkStatus();
  if (!unchanged.ok()) {
    for (const std::string& shard : checkpoint_.part.shards) {
      context_.directory.fs->remove(shard).IgnoreError();
    }
  }
  return unchanged;
}

absl::StatusOr<SaveReport> SaveJob::finish() {
  SaveReport report{context_.shown(checkpoint_.name), checkpoint_.step, {}};
  absl::Status status = write_and_release();
  report.stats.bytes = checkpoint_.part.bytes;
  report.stats.bytes_written = checkpoint_.part.bytes_written;
  if (status.ok()) status = context_.store->commit(std::move(checkpoint_));
  if (!status.ok()) return annotate(status, cat("cannot save ", report.prefix));

  report.stats.elapsed = Clock::now() - start_;
  report.stats.stall = report.stats.elapsed;
  if (snapshot_) report.stats.stall = snapshot_taken_ - start_ + snapshot_->gate()->held();
  return report;
}

}  // namespace tfckpt::internal
