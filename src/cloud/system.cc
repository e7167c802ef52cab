#include "cloud/system.h"

#include <chrono>
#include <thread>

#include "base/clock.h"
#include "os/environment.h"

namespace tfckpt::cloud {

System real_system() {
  return {
      os::environment_variable, [] { return internal::time_of_day(nullptr); },
      [](double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }};
}

}  // namespace tfckpt::cloud
