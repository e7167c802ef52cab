#include "cli/interrupts.h"

#include <csignal>

#include "os/signals.h"

namespace tfckpt::cli {
namespace {

os::SignalWatch& interrupt_watch() {
  static os::SignalWatch watch;
  return watch;
}

}  // namespace

DeferredInterrupts::DeferredInterrupts() {
  // It fails only for a signal that cannot be caught, and none of these is such.
  interrupt_watch().start(os::unhandled_interrupt_signals()).IgnoreError();
}

DeferredInterrupts::~DeferredInterrupts() {
  if (const int signal = interrupt_watch().stop(); signal != 0) std::raise(signal);
}

bool DeferredInterrupts::caught() { return interrupt_watch().received() != 0; }

}  // namespace tfckpt::cli
