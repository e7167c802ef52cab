// The waits between the attempts of one request.

#ifndef TFCKPT_CLOUD_BACKOFF_H_
#define TFCKPT_CLOUD_BACKOFF_H_

#include <algorithm>
#include <chrono>
#include <random>

#include "cloud/system.h"

namespace tfckpt::cloud {

// They double from a tenth of a second up to ten. Each is cut by up to half, at random, so that
// requests that were throttled together do not come back together.
class Backoff {
 public:
  explicit Backoff(const System& system) : system_(system) {}

  // Sleeps for at least `least` seconds, but never past `limit` seconds from the first call.
  // Returns false, at once, when that time has come.
  bool wait(double least, double limit) {
    if (slept_ == 0) started_ = system_.now();
    const double left = limit - elapsed();
    if (left <= 0) return false;
    const double share = std::uniform_real_distribution(0.5, 1.0)(random_);
    const double seconds = std::min(least + longest_ * share, left);
    longest_ = std::min(2 * longest_, 10.0);
    system_.sleep(seconds);
    slept_ += seconds;
    return true;
  }

  // Since the first wait. Setting the clock back does not stop it.
  double elapsed() const { return slept_ == 0 ? 0 : std::max(slept_, system_.now() - started_); }

 private:
  const System& system_;
  double started_ = 0;
  double slept_ = 0;
  double longest_ = 0.1;
  std::minstd_rand random_{static_cast<std::minstd_rand::result_type>(
      std::chrono::steady_clock::now().time_since_epoch().count())};
};

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_BACKOFF_H_
