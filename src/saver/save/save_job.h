// The one save path: capture, plan, transfer, commit. The kinds of save differ only in whether a
// snapshot comes before the transfer, and in which thread and which rank runs each stage.

#ifndef TFCKPT_SAVER_SAVE_SAVE_JOB_H_
#define TFCKPT_SAVER_SAVE_SAVE_JOB_H_

#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/buffer.h"
#include "saver/context.h"
#include "saver/save/snapshot.h"

namespace tfckpt::internal {

// Once begun, a job keeps any failure or exception for commit() to report. A rank that has
// failed must still meet the others there.
class SaveJob {
 public:
  using Clock = std::chrono::steady_clock;

  // Checks the step, captures, and settles who writes what. Collective. `start` is when the
  // user asked for the save.
  static absl::StatusOr<std::shared_ptr<SaveJob>> begin(SaverContext& context, int64_t step,
                                                        const SaveOptions& options,
                                                        Clock::time_point start);

  // Sets the values aside, after which another thread may go on. Gives the gate to wait at
  // before changing the variables, or null if there is no snapshot.
  std::shared_ptr<SnapshotGate> take_snapshot(Buffer& buffer, bool overlapped);

  // Writes this rank's data, unless that is done. Nothing reads the variables afterwards.
  void transfer();

  // Collective, on SaverContext::commit_ranks.
  absl::StatusOr<SaveReport> commit();

  // Notes that the caller is no longer held, but for the gate.
  void note_return() { returned_ = Clock::now(); }

  bool failed() const { return !status_.ok(); }
  // What the user's code threw, if that is why it failed.
  const std::exception_ptr& exception() const { return exception_; }

 private:
  SaveJob(SaverContext& context, Clock::time_point start) : context_(context), start_(start) {}

  absl::Status capture_variables();
  absl::Status share_out();
  absl::Status write();
  absl::Status commit_together(TransferStats& stats);
  void attempt(absl::FunctionRef<absl::Status()> stage);

  SaverContext& context_;
  const Clock::time_point start_;
  std::optional<Clock::time_point> returned_;

  std::vector<TensorView> views_;
  NewCheckpoint checkpoint_;
  // What Store::prepare gave.
  std::optional<std::string> previous_;
  std::unique_ptr<Snapshot> snapshot_;
  bool transferred_ = false;
  absl::Status status_;
  std::exception_ptr exception_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_SAVE_JOB_H_
