#include "cli/interrupts.h"

#include <array>
#include <atomic>
#include <csignal>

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

DeferredInterrupts::DeferredInterrupts() { swap_interrupt_handlers(SIG_DFL, catch_interrupt); }

DeferredInterrupts::~DeferredInterrupts() {
  swap_interrupt_handlers(catch_interrupt, SIG_DFL);
  if (const int signal = caught_interrupt.exchange(0); signal != 0) std::raise(signal);
}

bool DeferredInterrupts::caught() { return caught_interrupt != 0; }

}  // namespace tfckpt::cli
