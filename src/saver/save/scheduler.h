// Runs a Saver's saves, one at a time, on the caller's thread or in the background.

#ifndef TFCKPT_SAVER_SAVE_SCHEDULER_H_
#define TFCKPT_SAVER_SAVE_SCHEDULER_H_

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/background_thread.h"
#include "os/mutex.h"
#include "saver/context.h"
#include "saver/due/pacer.h"
#include "saver/save/save_job.h"
#include "saver/save/snapshot.h"

namespace tfckpt::internal {

struct SaveRequest {
  int64_t step;
  const SaveOptions& options;
  SaveJob::Clock::time_point start = SaveJob::Clock::now();
};

class Scheduler {
 public:
  explicit Scheduler(SaverContext context)
      : pacer_(context.options.schedule, context.options.clock), context_(std::move(context)) {}
  // Finishes the save in flight, and logs a failure that nobody collected.
  ~Scheduler();

  // Waits for the save in flight, and commits it if its thread could not. Only then may the context
  // be used, or a save begin.
  void finish_pending();
  SaverContext& context() { return context_; }

  absl::StatusOr<std::string> save(const SaveRequest& request);

  // Gives the gate behind which the variables may change. It is null if they may at once, and
  // has been waited at unless the save is overlapped and going well.
  absl::StatusOr<std::shared_ptr<SnapshotGate>> save_in_background(const SaveRequest& request,
                                                                   bool overlapped);

  // The failure of an earlier background save, once.
  absl::Status collect() { return std::exchange(uncollected_, absl::OkStatus()); }

  // These may be called while a save is in flight.
  bool busy() const { return background_.busy(); }
  absl::StatusOr<bool> any_rank_busy() { return context_.ranks.any(busy()); }
  std::optional<SaveReport> last_save() const;
  Pacer& pacer() { return pacer_; }
  // Asks the pacer, which agrees with `ranks`.
  absl::StatusOr<Pacer::Verdict> after_step(int64_t step, Ranks& ranks);

 private:
  absl::Status launch(const SaveRequest& request, bool overlapped,
                      std::shared_ptr<SnapshotGate>& gate);
  absl::StatusOr<std::string> commit(SaveJob& job);
  absl::StatusOr<std::string> commit_here(SaveJob& job);
  void commit_in_background(SaveJob& job);

  // It comes first, so that stop signals are caught until the mirror has been flushed.
  Pacer pacer_;

  // These three are the background thread's while it runs.
  SaverContext context_;
  SnapshotMemory snapshot_memory_;
  absl::Status uncollected_;

  // Written, or being written, and waiting for the next call to commit it.
  std::shared_ptr<SaveJob> uncommitted_;
  const int exceptions_at_start_ = std::uncaught_exceptions();
  mutable os::Mutex mutex_;
  std::optional<SaveReport> last_save_ ABSL_GUARDED_BY(mutex_);
  BackgroundThread background_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_SCHEDULER_H_
