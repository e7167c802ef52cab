#include "mpi/communicator.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kMostPerCall = size_t{1} << 27;

absl::Status mpi_status(const char* call, int code) {
  if (code == MPI_SUCCESS) return absl::OkStatus();
  std::array<char, MPI_MAX_ERROR_STRING> text = {};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return absl::InternalError(absl::StrCat(call, " failed: ", text.data()));
}

// Any other call would abort the process unless this holds.
bool is_running() {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

absl::Status check_running() {
  if (is_running()) return absl::OkStatus();
  int finalized = 0;
  MPI_Finalized(&finalized);
  return absl::FailedPreconditionError(
      finalized != 0 ? "MPI_Finalize has been called; call Saver::wait() before it"
                     : "MPI_Init has not been called");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Communicator>> Communicator::duplicate(MPI_Comm original) {
  TFCKPT_RETURN_IF_ERROR(check_running());
  int is_inter = 0;
  if (original != MPI_COMM_NULL) MPI_Comm_test_inter(original, &is_inter);
  if (original == MPI_COMM_NULL || is_inter != 0) {
    return absl::InvalidArgumentError("the communicator is null, or joins two groups");
  }
  std::unique_ptr<Communicator> copy(new Communicator);
  TFCKPT_RETURN_IF_ERROR(mpi_status("MPI_Comm_dup", MPI_Comm_dup(original, &copy->handle_)));
  MPI_Comm_set_errhandler(copy->handle_, MPI_ERRORS_RETURN);
  MPI_Comm_rank(copy->handle_, &copy->rank_);
  MPI_Comm_size(copy->handle_, &copy->size_);
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  copy->thread_safe_ = level == MPI_THREAD_MULTIPLE;
  return copy;
}

Communicator::~Communicator() {
  if (handle_ != MPI_COMM_NULL && !owner_.inherited() && is_running()) MPI_Comm_free(&handle_);
}

absl::Status Communicator::check_usable() const {
  if (!owner_.inherited()) return check_running();
  return absl::FailedPreconditionError("a forked child cannot use its parent's MPI communicator");
}

// MPI's own waits spin. A rank that is early for a commit would then take a core from the
// training, or from the ranks that it waits for. So after a moment this one sleeps between
// looks, for a small part of the time that it has waited.
absl::Status Communicator::start_and_wait(const char* call,
                                          const std::function<int(MPI_Request*)>& start) const {
  using Clock = std::chrono::steady_clock;
  constexpr auto kSpin = std::chrono::microseconds(500);
  constexpr Clock::duration kLongestNap = std::chrono::microseconds(250);

  TFCKPT_RETURN_IF_ERROR(check_usable());
  MPI_Request request = MPI_REQUEST_NULL;
  TFCKPT_RETURN_IF_ERROR(mpi_status(call, start(&request)));
  const Clock::time_point began = Clock::now();
  while (true) {
    int done = 0;
    TFCKPT_RETURN_IF_ERROR(mpi_status(call, MPI_Test(&request, &done, MPI_STATUS_IGNORE)));
    if (done != 0) return absl::OkStatus();
    const Clock::duration waited = Clock::now() - began;
    if (waited > kSpin) std::this_thread::sleep_for(std::min(waited / 32, kLongestNap));
  }
}

// Bulk data moves only while MPI is being called, so these two block rather than nap.
absl::Status Communicator::broadcast(void* bytes, size_t size) const {
  TFCKPT_RETURN_IF_ERROR(check_usable());
  for (size_t done = 0; done < size; done += kMostPerCall) {
    const auto count = static_cast<int>(std::min(kMostPerCall, size - done));
    TFCKPT_RETURN_IF_ERROR(mpi_status(
        "MPI_Bcast", MPI_Bcast(static_cast<char*>(bytes) + done, count, MPI_BYTE, 0, handle_)));
  }
  return absl::OkStatus();
}

absl::Status Communicator::all_reduce(void* values, size_t count, MPI_Datatype type,
                                      MPI_Op operation) const {
  TFCKPT_RETURN_IF_ERROR(check_usable());
  int width = 0;
  MPI_Type_size(type, &width);
  for (size_t done = 0; done < count; done += kMostPerCall) {
    char* first = static_cast<char*>(values) + done * static_cast<size_t>(width);
    const auto now = static_cast<int>(std::min(kMostPerCall, count - done));
    TFCKPT_RETURN_IF_ERROR(mpi_status(
        "MPI_Allreduce", MPI_Allreduce(MPI_IN_PLACE, first, now, type, operation, handle_)));
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
