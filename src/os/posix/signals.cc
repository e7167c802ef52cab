#include "os/signals.h"

#include <signal.h>
#include <time.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>

#include "absl/strings/str_cat.h"
#include "os/mutex.h"
#include "os/per_process.h"
#include "os/process.h"

namespace tfckpt::os {
namespace {

struct WatchedSignal {
  int watches = 0;
  struct sigaction previous {};
};

struct WatchedSignals {
  Mutex mutex;
  std::array<WatchedSignal, NSIG> signals ABSL_GUARDED_BY(mutex);
  int watches ABSL_GUARDED_BY(mutex) = 0;
};

static_assert(std::atomic<int64_t>::is_always_lock_free);
// 0, or the first signal plus NSIG times the millisecond at which it came. It is one number so that
// a handler on another thread never sees the one without the other.
std::atomic<int64_t> stop_request{0};
// For each signal, the id of the process that watches it.
std::array<std::atomic<int64_t>, NSIG> watching_process{};

int signal_of(int64_t request) { return static_cast<int>(request % NSIG); }

// Unlike std::chrono's clocks, this is safe in a signal handler.
int64_t monotonic_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

std::chrono::milliseconds rest_of_repeat_window(int64_t request) {
  return SignalWatch::kRepeatWindow -
         std::chrono::milliseconds(monotonic_milliseconds() - request / NSIG);
}

void note_stop_signal(int number) {
  // A forked child, such as a data loader, has no loop that would read the flag.
  if (process_id() == watching_process[static_cast<size_t>(number)]) {
    int64_t first = 0;
    if (stop_request.compare_exchange_strong(first, monotonic_milliseconds() * NSIG + number) ||
        rest_of_repeat_window(first).count() > 0) {
      return;
    }
  }
  signal(number, SIG_DFL);
  raise(number);
}

}  // namespace

absl::Status SignalWatch::start(const std::vector<int>& signals) {
  WatchedSignals& all = per_process<WatchedSignals>();
  const MutexLock lock(all.mutex);
  if (owner_.inherited()) signals_.clear();
  owner_ = {};
  if (all.watches == 0) stop_request = 0;  // A forked child's copy may hold its parent's.
  signals_.reserve(signals_.size() + signals.size());
  for (const int signal : signals) {
    if (std::count(signals_.begin(), signals_.end(), signal) != 0) continue;
    const auto refuse = [signal] {
      return absl::InvalidArgumentError(
          absl::StrCat("stop_signals has ", signal, ", which is no signal that can be caught"));
    };
    if (signal <= 0 || signal >= NSIG) return refuse();
    WatchedSignal& watched = all.signals[static_cast<size_t>(signal)];
    if (watched.watches == 0) {
      watching_process[static_cast<size_t>(signal)] = process_id();
      struct sigaction action {};
      action.sa_handler = note_stop_signal;
      action.sa_flags = SA_RESTART;
      sigemptyset(&action.sa_mask);
      if (sigaction(signal, &action, &watched.previous) != 0) return refuse();
      // In a forked child the parent's handler stands for the default action.
      if (watched.previous.sa_handler == note_stop_signal) watched.previous.sa_handler = SIG_DFL;
    }
    ++watched.watches;
    ++all.watches;
    signals_.push_back(signal);
  }
  return absl::OkStatus();
}

void SignalWatch::wait_out_repeats() const {
  if (received() != 0) std::this_thread::sleep_for(rest_of_repeat_window(stop_request));
}

int SignalWatch::stop() {
  if (signals_.empty() || owner_.inherited()) return 0;
  WatchedSignals& all = per_process<WatchedSignals>();
  const MutexLock lock(all.mutex);
  int came = 0;
  for (const int signal : signals_) {
    WatchedSignal& watched = all.signals[static_cast<size_t>(signal)];
    --all.watches;
    if (--watched.watches == 0) sigaction(signal, &watched.previous, nullptr);
  }
  if (const int first = received();
      first != 0 && all.signals[static_cast<size_t>(first)].watches == 0) {
    stop_request = 0;
    came = first;
  }
  signals_.clear();
  return came;
}

int SignalWatch::received() const {
  const int signal = signal_of(stop_request.load(std::memory_order_relaxed));
  return signal != 0 && std::count(signals_.begin(), signals_.end(), signal) != 0 ? signal : 0;
}

std::string signal_name(int signal) {
  if (signal == SIGTERM) return "SIGTERM";
  if (signal == SIGINT) return "SIGINT";
  return absl::StrCat("signal ", signal);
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
