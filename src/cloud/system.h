// What this library asks of the process that it runs in. Tests put their own in its place.

#ifndef TFCKPT_CLOUD_SYSTEM_H_
#define TFCKPT_CLOUD_SYSTEM_H_

#include <functional>
#include <string>

namespace tfckpt::cloud {

// Each may be called from several threads at once.
struct System {
  // An environment variable. Empty if it is not set.
  std::function<std::string(const std::string& name)> variable;
  // Unix seconds.
  std::function<double()> now;
  std::function<void(double seconds)> sleep;
};

System real_system();

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_SYSTEM_H_
