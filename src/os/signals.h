// Signals that ask the process to stop. os/windows/signal_handlers.cc says what stands for them
// there.

#ifndef TFCKPT_OS_SIGNALS_H_
#define TFCKPT_OS_SIGNALS_H_

#include <chrono>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/internal/owning_process.h"

namespace tfckpt::os {

// Turns the first of some signals into a flag. Any that follow within kRepeatWindow are part of the
// same request: GNU `timeout` signals its child and then the child's group, and a wrapper passes on
// what the group has had already. A later one takes its default action, which ends the process.
//
// Any number of watches may overlap, on any threads. A signal's earlier handler
// comes back when its last watch stops.
class SignalWatch {
 public:
  static constexpr std::chrono::milliseconds kRepeatWindow{500};

  SignalWatch() = default;
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch() { stop(); }

  // Adds to the signals that are watched. InvalidArgument for one that cannot be caught.
  absl::Status start(const std::vector<int>& signals);

  // If a signal has come, sleeps until its repeats are past. Call it before stop() if the process
  // is to live on.
  void wait_out_repeats() const;

  // Returns the signal that has come, unless another watch still holds it; otherwise 0.
  int stop();

  // The watched signal that has come, or 0.
  int received() const;

 private:
  std::vector<int> signals_;
  internal::OwningProcess owner_;
};

// "SIGTERM", "SIGINT", or else as "signal 10".
std::string signal_name(int signal);

// The signals with which a user or a terminal ends a command, such as Ctrl-C's. It leaves out any
// that has a handler already, or that is ignored, as under nohup.
std::vector<int> unhandled_interrupt_signals();

// From now on, a write past the process's limit on file size fails as on a full disk, and does not
// end the process.
void survive_file_size_limit();

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_SIGNALS_H_
