#include "os/signals.h"

#include <signal.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "os/mutex.h"
#include "os/process.h"

namespace tfckpt::os {
namespace {

struct WatchedSignal {
  int watches = 0;
  struct sigaction previous {};
};

static_assert(std::atomic<int>::is_always_lock_free && std::atomic<int64_t>::is_always_lock_free);
std::atomic<int> first_stop_signal{0};
std::atomic<int64_t> watching_process{0};
Mutex watched_signals_mutex;
std::array<WatchedSignal, NSIG> watched_signals ABSL_GUARDED_BY(watched_signals_mutex);

// SA_RESETHAND has just put the default action back, which deals with a repeat of
// this signal. Raising it again deals with one that follows a different signal,
// and with a forked child, such as a data loader, which has no loop to read the flag.
void note_stop_signal(int signal) {
  int none = 0;
  if (process_id() != watching_process ||
      !first_stop_signal.compare_exchange_strong(none, signal)) {
    raise(signal);
  }
}

}  // namespace

absl::Status SignalWatch::start(const std::vector<int>& signals) {
  const MutexLock lock(watched_signals_mutex);
  watching_process = process_id();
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

int SignalWatch::stop() {
  const MutexLock lock(watched_signals_mutex);
  int came = 0;
  for (const int signal : signals_) {
    WatchedSignal& watched = watched_signals[static_cast<size_t>(signal)];
    if (--watched.watches > 0) continue;
    sigaction(signal, &watched.previous, nullptr);
    if (int expected = signal; first_stop_signal.compare_exchange_strong(expected, 0))
      came = signal;
  }
  signals_.clear();
  return came;
}

int SignalWatch::received() const {
  const int signal = first_stop_signal.load(std::memory_order_relaxed);
  return signal != 0 && std::count(signals_.begin(), signals_.end(), signal) != 0 ? signal : 0;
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
