// Work spread over threads.

#ifndef TFCKPT_BASE_PARALLEL_H_
#define TFCKPT_BASE_PARALLEL_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tfckpt::internal {

// How many threads should share work that is bound by memory bandwidth, given
// TransferOptions::max_threads.
int compute_threads(int max_threads);

// Runs task(index, worker) for every index below `count`, started in ascending
// order, on the calling thread and at most `threads` - 1 others. `worker` is below
// `threads`, and no two tasks have the same one at once.
//
// After a failure no more tasks start, and the error of the lowest index is
// returned. An exception from a task is rethrown here once all have stopped. If
// threads cannot be had, it does with fewer.
absl::Status parallel_for(size_t count, int threads,
                          absl::FunctionRef<absl::Status(size_t index, int worker)> task);

// Runs two tasks as parallel_for() does. Each may start threads of its own, so if `max_threads`
// sets a limit they run one after the other.
absl::Status side_by_side(int max_threads, absl::FunctionRef<absl::Status()> first,
                          absl::FunctionRef<absl::Status()> second);

// Each thread that the library starts calls the first as it ends, and may do so earlier too. The
// second gives the processor time that all of them had used by then.
void count_thread_processor_time();
double counted_processor_secs();

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_PARALLEL_H_
