#include "os/signals.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <thread>

#include "absl/strings/str_cat.h"
#include "os/mutex.h"
#include "os/per_process.h"
#include "os/process.h"
#include "os/signal_handlers.h"

namespace tfckpt::os {
namespace {

struct WatchedSignals {
  Mutex mutex;
  std::array<int, kSignalLimit> watches_of ABSL_GUARDED_BY(mutex) = {};
  int watches ABSL_GUARDED_BY(mutex) = 0;
};

static_assert(std::atomic<int64_t>::is_always_lock_free);
// 0, or the first signal plus kSignalLimit times the millisecond at which it came. It is one number
// so that a handler on another thread never sees the one without the other.
std::atomic<int64_t> stop_request{0};
// For each signal, the id of the process that watches it.
std::array<std::atomic<int64_t>, kSignalLimit> watching_process{};

int signal_of(int64_t request) { return static_cast<int>(request % kSignalLimit); }

std::chrono::milliseconds rest_of_repeat_window(int64_t request) {
  return SignalWatch::kRepeatWindow -
         std::chrono::milliseconds(monotonic_milliseconds() - request / kSignalLimit);
}

}  // namespace

bool note_stop_signal(int number) {
  // A forked child, such as a data loader, has no loop that would read the flag.
  if (process_id() != watching_process[static_cast<size_t>(number)]) return false;
  int64_t first = 0;
  return stop_request.compare_exchange_strong(first,
                                              monotonic_milliseconds() * kSignalLimit + number) ||
         rest_of_repeat_window(first).count() > 0;
}

void on_stop_signal(int number) {
  if (note_stop_signal(number)) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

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
    if (signal <= 0 || signal >= kSignalLimit) return refuse();
    int& watches = all.watches_of[static_cast<size_t>(signal)];
    if (watches == 0) {
      watching_process[static_cast<size_t>(signal)] = process_id();
      if (!catch_signal(signal)) return refuse();
    }
    ++watches;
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
    --all.watches;
    if (--all.watches_of[static_cast<size_t>(signal)] == 0) release_signal(signal);
  }
  if (const int first = received(); first != 0 && all.watches_of[static_cast<size_t>(first)] == 0) {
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

}  // namespace tfckpt::os
