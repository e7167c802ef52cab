// The clocks, for which a user may stand in.

#ifndef TFCKPT_BASE_CLOCK_H_
#define TFCKPT_BASE_CLOCK_H_

#include <chrono>
#include <functional>

namespace tfckpt::internal {

// Unix seconds by a user's clock, or by the system's if that is empty.
inline double time_of_day(const std::function<double()>& clock) {
  if (clock) return clock();
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Seconds since some moment by a user's clock, or if that is empty, by one that is never set.
inline double steady_secs(const std::function<double()>& clock) {
  if (clock) return clock();
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_CLOCK_H_
