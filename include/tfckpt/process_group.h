// The processes that train one model together. tfckpt/mpi.h makes one from an
// MPI communicator; implement it to use another transport.

#ifndef TFCKPT_PROCESS_GROUP_H_
#define TFCKPT_PROCESS_GROUP_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/export.h"

namespace tfckpt {

// Every call that can fail is collective: all ranks make it, in the same order,
// and one thread at a time. Only metadata travels through them.
class TFCKPT_API ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // True if a background thread may use this group while the program
  // communicates on others.
  virtual bool allows_background_calls() const = 0;

  // The same ranks, on a channel that no other group's calls can disturb.
  virtual absl::StatusOr<std::shared_ptr<ProcessGroup>> duplicate() = 0;

  // Rank 0 gets every rank's message, in rank order; the others get none.
  virtual absl::StatusOr<std::vector<std::string>> gather(std::string message) = 0;

  // Every rank gets rank 0's message.
  virtual absl::StatusOr<std::string> broadcast(std::string message) = 0;

  // Replaces each value with its largest over the ranks.
  virtual absl::Status all_max(absl::Span<int64_t> values) = 0;
};

}  // namespace tfckpt

#endif  // TFCKPT_PROCESS_GROUP_H_
