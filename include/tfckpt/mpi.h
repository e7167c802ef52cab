// Checkpoints across the ranks of an MPI job. Link tfckpt::mpi.
//
//   TFCKPT_ASSIGN_OR_RETURN(options.group, tfckpt::mpi_group(MPI_COMM_WORLD));
//
// makes a Saver or a MonitoredSession collective. Variables::add_slice binds a rank's part of a
// tensor, Variables::mark_per_rank what each has of its own; the rest is replicated.

#ifndef TFCKPT_MPI_H_
#define TFCKPT_MPI_H_

#include <mpi.h>

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export.h"
#include "tfckpt/hook.h"
#include "tfckpt/process_group.h"
#include "tfckpt/variables.h"

namespace tfckpt {

// The ranks of an intracommunicator, on a private duplicate of it. Collective.
//
// A background save commits by itself under MPI_THREAD_MULTIPLE. Under the other levels only the
// thread that uses the Saver calls MPI, and the commit waits for the Saver's next call. Either
// way, call Saver::wait() before MPI_Finalize. The group itself may outlive MPI.
TFCKPT_COMPONENT_API absl::StatusOr<std::shared_ptr<ProcessGroup>> mpi_group(MPI_Comm communicator);

// What a SyncReplicasHook averages and updates.
struct SyncReplicasOptions {
  // Row-major float32 or float64 in host memory, with the same shapes on every rank.
  Variables gradients;
  // Updates the weights from the averaged gradients.
  std::function<absl::Status()> apply;
  // If given, these get rank 0's values when a run starts afresh.
  Variables weights;
};

// Data-parallel training, as with TensorFlow's SyncReplicasOptimizer. The loop's body computes
// this rank's gradients; the hook then replaces them with their mean over the ranks, and has
// every rank apply that. So one global step is one update, and no gradient is ever stale.
//
// Put it before the hooks that look at the weights.
class TFCKPT_COMPONENT_API SyncReplicasHook : public Hook {
 public:
  // Collective. `communicator` has the ranks of the session's group.
  static absl::StatusOr<std::shared_ptr<SyncReplicasHook>> create(MPI_Comm communicator,
                                                                  SyncReplicasOptions options);
  ~SyncReplicasHook() override;

  absl::Status begin(RunContext& run) override;
  absl::Status after_restore(RunContext& run) override;
  absl::Status step_end(Step& step) override;

 private:
  struct Impl;
  explicit SyncReplicasHook(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace tfckpt

#endif  // TFCKPT_MPI_H_
