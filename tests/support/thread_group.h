// A ProcessGroup whose ranks are threads, for testing without MPI.

#ifndef TFCKPT_TESTS_SUPPORT_THREAD_GROUP_H_
#define TFCKPT_TESTS_SUPPORT_THREAD_GROUP_H_

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "tfckpt/process_group.h"

namespace tfckpt::test {

struct ThreadGroupOptions {
  bool allows_background_calls = true;
  // How long a rank waits for the others before the test fails.
  std::chrono::milliseconds patience{30000};
};

// One handle for each rank. What would hang a real job fails the test instead:
// ranks that make different calls, or one that never comes. That call and all
// later ones on the channel then return Aborted.
std::vector<std::shared_ptr<ProcessGroup>> make_thread_group(
    int size, const ThreadGroupOptions& options = {});

// Runs `rank_main` on one thread for each rank of a new group, and joins them.
void run_ranks(int size, const std::function<void(const std::shared_ptr<ProcessGroup>&)>& rank_main,
               const ThreadGroupOptions& options = {});

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SUPPORT_THREAD_GROUP_H_
