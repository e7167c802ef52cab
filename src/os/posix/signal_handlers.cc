#include "os/signal_handlers.h"

#include <signal.h>
#include <time.h>

#include <vector>

#include "os/signals.h"

namespace tfckpt::os {
namespace {

struct sigaction earlier_actions[kSignalLimit];

}  // namespace

bool catch_signal(int number) {
  struct sigaction action {};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  sigemptyset(&action.sa_mask);
  struct sigaction& earlier = earlier_actions[number];
  if (sigaction(number, &action, &earlier) != 0) return false;
  // In a forked child the parent's handler stands for the default action.
  if (earlier.sa_handler == on_stop_signal) earlier.sa_handler = SIG_DFL;
  return true;
}

void release_signal(int number) { sigaction(number, &earlier_actions[number], nullptr); }

int64_t monotonic_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

std::vector<int> unhandled_interrupt_signals() {
  std::vector<int> signals;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
      signals.push_back(signal);
    }
  }
  return signals;
}

void survive_file_size_limit() { signal(SIGXFSZ, SIG_IGN); }

}  // namespace tfckpt::os
