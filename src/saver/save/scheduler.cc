#include "saver/save/scheduler.h"

#include "absl/cleanup/cleanup.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "tfckpt/status_macros.h"

#include <functional>

namespace tfckpt::internal {
namespace {

// A save goes ahead whatever became of the one before, whose failure is reported first.
absl::Status both_failures(const absl::Status& earlier, const absl::Status& later) {
  if (earlier.ok() || later.ok()) return earlier.ok() ? later : earlier;
  return {earlier.code(), cat(earlier.message(), "; then ", later.message())};
}

}  // namespace

Scheduler::~Scheduler() {
  // An exception may be this rank's alone, and then the others would never come to the commit.
  if (std::uncaught_exceptions() > exceptions_at_start_ && std::exchange(uncommitted_, nullptr)) {
    ignoring_out_of_memory([&] {
      log_message(LogLevel::kError,
                  cat("the last background save to ", context_.shown(context_.stem),
                      " is lost: an exception ended the Saver before its commit"));
    });
  }
  try {
    finish_pending();
  } catch (const std::bad_alloc&) {
    log_message(LogLevel::kError, "memory ran out during the last save");
  } catch (...) {
    log_message(LogLevel::kError, "a callback threw an exception during the last save");
  }
  if (!uncollected_.ok()) log_message(LogLevel::kError, to_std(uncollected_.message()));
}

void Scheduler::finish_pending() {
  if (const std::exception_ptr exception = background_.join()) std::rethrow_exception(exception);
  if (const std::shared_ptr<SaveJob> job = std::exchange(uncommitted_, nullptr))
    commit_in_background(*job);
}

absl::StatusOr<std::string> Scheduler::save(const SaveRequest& request) {
  const Pacer::Stall stall(pacer_, request.step);
  const auto job = SaveJob::begin(context_, request.step, request.options, request.start,
                                  /*for_snapshot=*/false);
  absl::StatusOr<std::string> prefix = job.ok() ? commit_here(**job) : job.status();
  TFCKPT_RETURN_IF_ERROR(both_failures(collect(), prefix.status()));
  return prefix;
}

absl::StatusOr<std::shared_ptr<SnapshotGate>> Scheduler::save_in_background(
    const SaveRequest& request, bool overlapped) {
  const Pacer::Stall stall(pacer_, request.step);
  const absl::Status earlier = collect();
  std::shared_ptr<SnapshotGate> gate;
  // An exception, which leaves no thread at work, must not swallow that failure.
  absl::Cleanup keep_earlier = [&] { uncollected_ = earlier; };
  const absl::Status status = both_failures(earlier, launch(request, overlapped, gate));
  std::move(keep_earlier).Cancel();
  if (gate && !(overlapped && status.ok())) gate->wait();
  TFCKPT_RETURN_IF_ERROR(status);
  return gate;
}

absl::Status Scheduler::launch(const SaveRequest& request, bool overlapped,
                               std::shared_ptr<SnapshotGate>& gate) {
  TFCKPT_ASSIGN_OR_RETURN(const std::shared_ptr<SaveJob> job,
                          SaveJob::begin(context_, request.step, request.options, request.start,
                                         /*for_snapshot=*/true));
  if (!context_.can_exchange_in_background) job->prepare();
  gate = job->take_snapshot(snapshot_memory_, overlapped);
  if (!gate) {
    if (!job->failed()) {
      warn("saving step ", request.step, " synchronously: there is no memory for a snapshot");
    }
    if (context_.ranks.alone()) return commit_here(*job).status();
    // The other ranks have their snapshots, so this one must commit when they do.
    job->transfer();
  }

  const bool commit_later = !context_.can_exchange_in_background;
  const std::function<void()> rest = [this, job, gate, commit_later] {
    // No exception may leave the training thread at the gate.
    const absl::Cleanup open_gate = [&gate] {
      if (gate) gate->open();
    };
    commit_later ? job->transfer() : commit_in_background(*job);
  };
  if (commit_later) uncommitted_ = job;
  job->note_return();
  if (!background_.start(rest)) {
    warn("saving step ", request.step, " synchronously: there is no thread to spare");
    rest();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Scheduler::commit(SaveJob& job) {
  TFCKPT_ASSIGN_OR_RETURN(const SaveReport report,
                          unless_out_of_memory([&] { return job.commit(); }));
  {
    const os::MutexLock lock(mutex_);
    last_save_ = report;
  }
  if (context_.options.on_commit) context_.options.on_commit(report);
  return report.prefix;
}

absl::StatusOr<std::string> Scheduler::commit_here(SaveJob& job) {
  absl::StatusOr<std::string> prefix = commit(job);
  if (job.exception()) std::rethrow_exception(job.exception());
  return prefix;
}

// In a group an exception stays an error, as it is on the other ranks: thrown from a later call,
// it would take this rank out of that call's exchanges.
void Scheduler::commit_in_background(SaveJob& job) {
  const absl::Status status = (context_.ranks.alone() ? commit_here(job) : commit(job)).status();
  uncollected_ = both_failures(uncollected_, annotate(status, "a background save failed"));
}

absl::StatusOr<Pacer::Verdict> Scheduler::after_step(int64_t step, Ranks& ranks) {
  return pacer_.after_step(step, ranks, [&]() -> Pacer::Activity {
    // A save sets the mirror going before it ends, so in this order no gap is seen between them.
    if (busy()) return {InFlight::kSave};
    // A rank that asks alone knows that the others have written only once the save is committed.
    if (uncommitted_ && ranks.alone()) return {InFlight::kSave};
    const bool uploading = context_.mirror && context_.mirror->is_uploading();
    return {uploading ? InFlight::kUpload : InFlight::kNothing, !uncollected_.ok()};
  });
}

std::optional<SaveReport> Scheduler::last_save() const {
  const os::MutexLock lock(mutex_);
  return last_save_;
}

}  // namespace tfckpt::internal
