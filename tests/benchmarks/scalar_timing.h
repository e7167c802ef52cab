// The loop that times a summary writer, the same for tfckpt's and TensorFlow's.

#ifndef TFCKPT_TESTS_BENCHMARKS_SCALAR_TIMING_H_
#define TFCKPT_TESTS_BENCHMARKS_SCALAR_TIMING_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <vector>

namespace tfckpt::benchmark {

// Calls write(step) `count` times and then flush(), each of which says whether it
// succeeded. Prints nanoseconds as JSON; each call's includes one reading of the clock.
template <typename Write, typename Flush>
bool time_scalars(int64_t count, const Write& write, const Flush& flush) {
  using Clock = std::chrono::steady_clock;
  using Nanoseconds = std::chrono::duration<double, std::nano>;
  if (count < 1) return false;
  std::vector<double> calls(static_cast<size_t>(count));
  const Clock::time_point start = Clock::now();
  Clock::time_point last = start;
  for (int64_t step = 0; step < count; ++step) {
    if (!write(step)) return false;
    const Clock::time_point now = Clock::now();
    calls[static_cast<size_t>(step)] = Nanoseconds(now - last).count();
    last = now;
  }
  if (!flush()) return false;
  const Nanoseconds durable = Clock::now() - start;
  std::sort(calls.begin(), calls.end());
  std::printf("{\"mean\": %.0f, \"p999\": %.0f, \"durable\": %.0f}\n",
              Nanoseconds(last - start).count() / static_cast<double>(count),
              calls[calls.size() * 999 / 1000], durable.count() / static_cast<double>(count));
  return true;
}

}  // namespace tfckpt::benchmark

#endif  // TFCKPT_TESTS_BENCHMARKS_SCALAR_TIMING_H_
