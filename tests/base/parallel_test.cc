#include "base/parallel.h"

#include <atomic>
#include <stdexcept>
#include <thread>

#include "os/process.h"
#include "support/testing.h"

namespace tfckpt::internal {
namespace {

TEST(ParallelTest, RunsEachIndexOnceWithAWorkerToItself) {
  std::vector<int> runs(1000);
  std::vector<std::atomic<int>> busy(4);
  EXPECT_OK(parallel_for(runs.size(), 4, [&](size_t index, int worker) {
    EXPECT_EQ(busy.at(static_cast<size_t>(worker))++, 0);
    ++runs[index];
    --busy[static_cast<size_t>(worker)];
    return absl::OkStatus();
  }));
  EXPECT_EQ(runs, std::vector<int>(1000, 1));
}

TEST(ParallelTest, OneThreadMeansTheCallerInOrderUntilAFailure) {
  std::vector<size_t> order;
  const std::thread::id caller = std::this_thread::get_id();
  const absl::Status status = parallel_for(9, 1, [&](size_t index, int) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    order.push_back(index);
    return index == 2 ? absl::DataLossError("two") : absl::OkStatus();
  });
  EXPECT_ERROR(status, kDataLoss, "two");
  EXPECT_EQ(order, (std::vector<size_t>{0, 1, 2}));
}

TEST(ParallelTest, ReportsTheLowestFailureThoughItComesLast) {
  std::atomic<bool> second_failed{false};
  const absl::Status status = parallel_for(2, 2, [&](size_t index, int) {
    while (index == 0 && !second_failed) std::this_thread::yield();
    second_failed = true;
    return absl::InternalError(index == 0 ? "first" : "second");
  });
  EXPECT_ERROR(status, kInternal, "first");
}

TEST(ParallelTest, RethrowsOnTheCallingThread) {
  const auto task = [](size_t index, int) {
    if (index == 50) throw std::runtime_error("from a task");
    return absl::OkStatus();
  };
  EXPECT_THROW(parallel_for(100, 4, task).IgnoreError(), std::runtime_error);
}

TEST(ParallelTest, ThreadCountsRespectTheCapAndTheCores) {
  EXPECT_EQ(compute_threads(1), 1);
  EXPECT_EQ(compute_threads(100'000), os::usable_cores());
  EXPECT_GE(compute_threads(0), 1);
  EXPECT_LE(compute_threads(0), os::usable_cores());
}

}  // namespace
}  // namespace tfckpt::internal
