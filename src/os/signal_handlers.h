// What os/signals.cc and each system's handlers ask of each other.

#ifndef TFCKPT_OS_SIGNAL_HANDLERS_H_
#define TFCKPT_OS_SIGNAL_HANDLERS_H_

#include <cstdint>

namespace tfckpt::os {

// Above the number of any signal.
inline constexpr int kSignalLimit = 129;

// Has the signal call on_stop_signal() until release_signal() puts the earlier handler back. False
// if it cannot be caught. The caller holds a lock.
bool catch_signal(int number);
void release_signal(int number);

// Unlike std::chrono's clocks, this is safe in a signal handler.
int64_t monotonic_milliseconds();

// Notes a request to stop. False, if the process should rather end. Safe in a signal handler.
bool note_stop_signal(int number);

// The same, but it ends the process itself.
void on_stop_signal(int number);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_SIGNAL_HANDLERS_H_
