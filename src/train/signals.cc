#include "train/signals.h"

#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "os/mutex.h"

namespace tfckpt::internal {
namespace {

struct WatchedSignal {
  int watches = 0;
  struct sigaction previous {};
};

static_assert(std::atomic<int>::is_always_lock_free);
std::atomic<int> first_stop_signal{0};
std::atomic<pid_t> watching_process{0};
os::Mutex watched_signals_mutex;
std::array<WatchedSignal, NSIG> watched_signals ABSL_GUARDED_BY(watched_signals_mutex);

// SA_RESETHAND has just put the default action back, which deals with a repeat of
// this signal. Raising it again deals with one that follows a different signal,
// and with a forked child, such as a data loader, which has no loop to read the flag.
void note_stop_signal(int signal) {
  int none = 0;
  if (getpid() != watching_process || !first_stop_signal.compare_exchange_strong(none, signal)) {
    raise(signal);
  }
}

}  // namespace

absl::Status SignalWatch::start(const std::vector<int>& signals) {
  const os::MutexLock lock(watched_signals_mutex);
  watching_process = getpid();
  for (const int signal : signals) {
    if (std::count(signals_.begin(), signals_.end(), signal) != 0) continue;
    const auto refuse = [signal] {
      return absl::InvalidArgumentError(
          absl::StrCat("stop_signals has ", signal, ", which is no signal that can be caught"));
    };
    if (signal <= 0 || signal >= NSIG) return refuse();
    WatchedSignal& watched = watched_signals[static_cast<size_t>(signal)];
    if (watched.watches == 0) {
      struct sigaction action {};
      action.sa_handler = note_stop_signal;
      action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
      sigemptyset(&action.sa_mask);
      if (sigaction(signal, &action, &watched.previous) != 0) return refuse();
    }
    ++watched.watches;
    signals_.push_back(signal);
  }
  return absl::OkStatus();
}

void SignalWatch::stop() {
  const os::MutexLock lock(watched_signals_mutex);
  for (int signal : signals_) {
    WatchedSignal& watched = watched_signals[static_cast<size_t>(signal)];
    if (--watched.watches > 0) continue;
    sigaction(signal, &watched.previous, nullptr);
    first_stop_signal.compare_exchange_strong(signal, 0);
  }
  signals_.clear();
}

int SignalWatch::received() const {
  const int signal = first_stop_signal.load(std::memory_order_relaxed);
  return signal != 0 && std::count(signals_.begin(), signals_.end(), signal) != 0 ? signal : 0;
}

}  // namespace tfckpt::internal
