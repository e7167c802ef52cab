// The one save path: capture, plan, prepare, transfer, commit. The kinds of save differ only in
// whether a snapshot comes before the transfer, and in which thread and which rank runs each stage.

#ifndef TFCKPT_SAVER_SAVE_SAVE_JOB_H_
#define TFCKPT_SAVER_SAVE_SAVE_JOB_H_

#include <chrono>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "saver/context.h"
#include "saver/ranks/rank_messages.h"
#include "saver/save/snapshot.h"
#include "tensor/view_ref.h"

namespace tfckpt::internal {

// Once begun, a job keeps any failure or exception for commit() to report. A rank that has
// failed must still meet the others there.
class SaveJob {
 public:
  using Clock = std::chrono::steady_clock;

  // Checks the step, captures, and decides who writes what. Collective. `start` is when the
  // user asked for the save. Only a job that is begun `for_snapshot` may take one.
  static absl::StatusOr<std::shared_ptr<SaveJob>> begin(SaverContext& context, int64_t step,
                                                        const SaveOptions& options,
                                                        Clock::time_point start, bool for_snapshot);

  // Sets the values aside, after which another thread may go on. Gives the gate to wait at
  // before changing the variables, or null if there is no snapshot.
  std::shared_ptr<SnapshotGate> take_snapshot(SnapshotMemory& memory, bool overlapped);

  // The remaining stages. Each first runs those before it that have not yet run, so the caller
  // chooses which thread does what.
  //
  // Finds the rows that have changed, and so how many files there will be. Then has the chief make
  // room in the directory and name them. Collective, on SaverContext::background_ranks.
  void prepare() { run_through(Stage::kPrepare); }
  // Writes this rank's data. Nothing reads the variables afterwards.
  void transfer() { run_through(Stage::kTransfer); }
  // Collective, on the same ranks.
  absl::StatusOr<SaveReport> commit();

  // Notes that the caller is no longer held, but for the gate.
  void note_return() { returned_ = Clock::now(); }

  bool failed() const { return !status_.ok(); }
  // What the user's code threw, if that is why it failed.
  const std::exception_ptr& exception() const { return exception_; }

 private:
  enum class Stage { kPlan, kChooseRows, kPrepare, kTransfer };

  SaveJob(SaverContext& context, Clock::time_point start) : context_(context), start_(start) {}

  absl::Status capture_variables(bool all_views);
  absl::Status plan(bool for_snapshot);
  void run_through(Stage last);
  absl::Status choose_rows();
  absl::Status name_files();
  PartOptions part_options() const;
  int first_file() const;
  absl::Status write();
  absl::StatusOr<Totals> commit_parts(std::vector<Part> parts);
  void attempt(absl::FunctionRef<absl::Status()> stage);

  SaverContext& context_;
  const Clock::time_point start_;
  std::optional<Clock::time_point> returned_;

  // As in Captured.
  std::vector<TensorView> views_;
  std::vector<ViewRef> tensors_;
  std::string name_;
  SaveFacts facts_;
  std::map<std::string, std::string> metadata_;
  // This rank's share.
  Assignment assignment_;
  // Null if it writes nothing that is frozen or incremental.
  std::unique_ptr<IncrementalSave> rows_;
  // The chief's alone.
  PreparedSave prepared_save_;
  WriteTargets targets_;
  Part part_;
  std::unique_ptr<Snapshot> snapshot_;
  // The last that has begun.
  Stage stage_ = Stage::kPlan;
  absl::Status status_;
  std::exception_ptr exception_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_SAVE_SAVE_JOB_H_
