// The one save path: capture, plan and transfer, commit. The kinds of save differ only in
// whether a snapshot comes in between, and in which thread runs the later stages.

#ifndef TFCKPT_SAVER_SAVE_JOB_H_
#define TFCKPT_SAVER_SAVE_JOB_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/buffer.h"
#include "saver/capture.h"
#include "saver/context.h"
#include "saver/snapshot.h"

namespace tfckpt::internal {

class SaveJob {
 public:
  using Clock = std::chrono::steady_clock;

  // Checks the step and captures. `start` is when the user asked for the save.
  static absl::StatusOr<std::shared_ptr<SaveJob>> begin(SaverContext& context, int64_t step,
                                                        const SaveOptions& options,
                                                        Clock::time_point start);

  // Sets the values aside, after which another thread may finish(). Gives the gate to wait at
  // before changing the variables, or null if there is no memory for a snapshot.
  absl::StatusOr<std::shared_ptr<SnapshotGate>> take_snapshot(Buffer& buffer, bool overlapped);

  // Writes and commits.
  absl::StatusOr<SaveReport> finish();

 private:
  SaveJob(SaverContext& context, Clock::time_point start) : context_(context), start_(start) {}

  absl::Status write();
  absl::Status write_and_release();

  SaverContext& context_;
  const Clock::time_point start_;
  Capture capture_;
  NewCheckpoint checkpoint_;
  std::unique_ptr<Snapshot> snapshot_;
  Clock::time_point snapshot_taken_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_JOB_H_
