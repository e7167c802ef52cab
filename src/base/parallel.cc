#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <limits>
#include <thread>
#include <utility>
#include <vector>

#include "os/mutex.h"
#include "os/process.h"
#include "os/thread_role.h"

namespace tfckpt::internal {
namespace {

std::atomic<int64_t> counted_processor_micros{0};

}  // namespace

void count_thread_processor_time() {
  thread_local int64_t counted = 0;
  const auto used = static_cast<int64_t>(1e6 * os::thread_processor_secs());
  counted_processor_micros += used - std::exchange(counted, used);
}

double counted_processor_secs() { return 1e-6 * static_cast<double>(counted_processor_micros); }

int compute_threads(int max_threads) {
  // More than this only queue for the memory bus, unless the user knows better.
  constexpr int kDefaultMost = 8;
  return std::min(os::usable_cores(), max_threads > 0 ? max_threads : kDefaultMost);
}

// Threads live for one call. Starting one costs some tens of microseconds, and with
// no pool there is nothing to repair after fork() or to shut down at exit.
absl::Status parallel_for(size_t count, int threads,
                          absl::FunctionRef<absl::Status(size_t index, int worker)> task) {
  std::atomic<size_t> next{0};
  struct {
    os::Mutex mutex;
    size_t index ABSL_GUARDED_BY(mutex) = std::numeric_limits<size_t>::max();
    absl::Status status ABSL_GUARDED_BY(mutex);
    std::exception_ptr exception ABSL_GUARDED_BY(mutex);
  } failure;

  const auto work = [&](int worker) {
    try {
      for (size_t index = next++; index < count; index = next++) {
        absl::Status status = task(index, worker);
        if (status.ok()) continue;
        next = count;
        const os::MutexLock lock(failure.mutex);
        if (index < failure.index) {
          failure.index = index;
          failure.status = std::move(status);
        }
      }
    } catch (...) {
      next = count;
      const os::MutexLock lock(failure.mutex);
      if (!failure.exception) failure.exception = std::current_exception();
    }
  };

  std::vector<std::thread> helpers;
  for (int worker = 1; worker < threads && static_cast<size_t>(worker) < count; ++worker) {
    try {
      helpers.emplace_back([&work, worker, role = os::thread_role()] {
        os::thread_role() = role;
        work(worker);
        count_thread_processor_time();
      });
    } catch (const std::exception&) {
      break;  // Out of threads or memory: those that started share the work.
    }
  }
  work(0);
  for (std::thread& helper : helpers) helper.join();
  const os::MutexLock lock(failure.mutex);
  if (failure.exception) std::rethrow_exception(failure.exception);
  return failure.status;
}

absl::Status side_by_side(int max_threads, absl::FunctionRef<absl::Status()> first,
                          absl::FunctionRef<absl::Status()> second) {
  return parallel_for(2, max_threads > 0 ? 1 : 2,
                      [&](size_t task, int /*worker*/) { return task == 0 ? first() : second(); });
}

}  // namespace tfckpt::internal
