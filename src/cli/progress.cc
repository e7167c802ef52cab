#include "cli/progress.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "absl/strings/str_format.h"
#include "cli/text.h"

namespace tfckpt::cli {
namespace {

constexpr std::array<int, 3> kInterruptSignals = {SIGINT, SIGTERM, SIGHUP};

std::atomic<int> caught_interrupt = 0;

void catch_interrupt(int signal) { caught_interrupt = signal; }

// Leaves alone a signal that has another handler, or that nohup has us ignore.
void swap_interrupt_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : kInterruptSignals) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    // A second signal ends the process at once.
    action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

absl::Status Progress::advance(uint64_t bytes) {
  if (caught_interrupt != 0) return absl::CancelledError("interrupted");
  done_ += std::min(bytes, total_ - done_);
  if (!console_.terminals().err || total_ == 0) return absl::OkStatus();
  if (const Clock::time_point now = Clock::now(); now >= next_draw_) {
    next_draw_ = now + std::chrono::milliseconds(100);
    console_.set_status_line(line(std::chrono::duration<double>(now - start_).count()));
  }
  return absl::OkStatus();
}

std::string Progress::line(double seconds) const {
  constexpr size_t kBarWidth = 20;
  const auto done = static_cast<double>(done_);
  const double fraction = done / static_cast<double>(total_);
  std::string text =
      absl::StrFormat("%s %3.0f%% [%-*s] %s of %s", label_, 100 * fraction, kBarWidth,
                      std::string(static_cast<size_t>(fraction * kBarWidth), '#'),
                      format_bytes(done_), format_bytes(total_));
  if (seconds >= 1 && done_ > 0) {
    absl::StrAppendFormat(&text, ", %.0f s left", seconds / fraction - seconds);
  }
  // A line that wraps could not be redrawn.
  return text.substr(0, console_.terminals().columns - 1);
}

DeferredInterrupts::DeferredInterrupts() { swap_interrupt_handlers(SIG_DFL, catch_interrupt); }

DeferredInterrupts::~DeferredInterrupts() {
  swap_interrupt_handlers(catch_interrupt, SIG_DFL);
  if (const int signal = caught_interrupt.exchange(0); signal != 0) std::raise(signal);
}

}  // namespace tfckpt::cli
