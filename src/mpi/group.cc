// A ProcessGroup over MPI. Each call begins with a small exchange, in which the early ranks
// sleep. The messages move once all are there.

#include <cstdint>
#include <limits>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/out_of_memory.h"
#include "mpi/communicator.h"
#include "tfckpt/mpi.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::Communicator;

class MpiGroup final : public ProcessGroup {
 public:
  explicit MpiGroup(std::unique_ptr<Communicator> channel) : communicator_(std::move(channel)) {}

  int rank() const override { return communicator_->rank(); }
  int size() const override { return communicator_->size(); }
  bool allows_background_calls() const override { return communicator_->is_thread_safe(); }

  absl::StatusOr<std::shared_ptr<ProcessGroup>> duplicate() override {
    TFCKPT_RETURN_IF_ERROR(communicator_->check_usable());
    return mpi_group(communicator_->handle());
  }

  absl::StatusOr<std::vector<std::string>> gather(std::string message) override {
    // Every rank learns every length, so that all can refuse what is too long.
    const uint64_t length = message.size();
    std::vector<uint64_t> lengths(static_cast<size_t>(size()));
    TFCKPT_RETURN_IF_ERROR(
        communicator_->start_and_wait("MPI_Iallgather", [&](MPI_Request* request) {
          return MPI_Iallgather(&length, 1, MPI_UINT64_T, lengths.data(), 1, MPI_UINT64_T,
                                communicator_->handle(), request);
        }));
    const uint64_t total = std::accumulate(lengths.begin(), lengths.end(), uint64_t{0});
    if (total > static_cast<uint64_t>(std::numeric_limits<int>::max())) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the ranks have ", total, " bytes of metadata; the limit is 2 GiB"));
    }

    std::vector<int> counts;
    std::vector<int> offsets = {0};
    for (const uint64_t each : lengths) {
      counts.push_back(static_cast<int>(each));
      offsets.push_back(offsets.back() + counts.back());
    }
    std::string all(rank() == 0 ? total : 0, '\0');
    TFCKPT_RETURN_IF_ERROR(communicator_->start_and_wait("MPI_Igatherv", [&](MPI_Request* request) {
      return MPI_Igatherv(message.data(), static_cast<int>(length), MPI_BYTE, all.data(),
                          counts.data(), offsets.data(), MPI_BYTE, 0, communicator_->handle(),
                          request);
    }));
    std::vector<std::string> messages;
    for (size_t i = 0; rank() == 0 && i < lengths.size(); ++i) {
      messages.push_back(all.substr(static_cast<size_t>(offsets[i]), lengths[i]));
    }
    return messages;
  }

  absl::StatusOr<std::string> broadcast(std::string message) override {
    int64_t length = rank() == 0 ? static_cast<int64_t>(message.size()) : 0;
    TFCKPT_RETURN_IF_ERROR(all_max({&length, 1}));
    message.resize(static_cast<size_t>(length));
    TFCKPT_RETURN_IF_ERROR(communicator_->broadcast(message.data(), message.size()));
    return message;
  }

  absl::Status all_max(absl::Span<int64_t> values) override {
    return communicator_->start_and_wait("MPI_Iallreduce", [&](MPI_Request* request) {
      return MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                            MPI_INT64_T, MPI_MAX, communicator_->handle(), request);
    });
  }

 private:
  std::unique_ptr<Communicator> communicator_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<ProcessGroup>> mpi_group(MPI_Comm communicator) try {
  TFCKPT_ASSIGN_OR_RETURN(auto channel, Communicator::duplicate(communicator));
  return std::make_shared<MpiGroup>(std::move(channel));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
