// A private MPI communicator whose errors are statuses, and whose waits leave the core free.

#ifndef TFCKPT_MPI_COMMUNICATOR_H_
#define TFCKPT_MPI_COMMUNICATOR_H_

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/internal/owning_process.h"

namespace tfckpt::internal {

class Communicator {
 public:
  // Collective over `original`.
  static absl::StatusOr<std::unique_ptr<Communicator>> duplicate(MPI_Comm original);

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  // FailedPrecondition after MPI_Finalize, and in a forked child.
  absl::Status check_usable() const;

  MPI_Comm handle() const { return handle_; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_thread_safe() const { return thread_safe_; }

  // Starts the non-blocking call named `call`, and waits for it.
  absl::Status start_and_wait(const char* call,
                              const std::function<int(MPI_Request*)>& start) const;

  // These take any length, in as many calls as MPI's int counts need.
  absl::Status broadcast(void* bytes, size_t size) const;
  absl::Status all_reduce(void* values, size_t count, MPI_Datatype type, MPI_Op operation) const;

 private:
  Communicator() = default;

  OwningProcess owner_;
  MPI_Comm handle_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  bool thread_safe_ = false;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_MPI_COMMUNICATOR_H_
