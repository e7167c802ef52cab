// Windows has console events in place of signals. It runs their handlers on a new thread.
//
//   Ctrl-C                         SIGINT
//   Ctrl-Break                     SIGBREAK if that is watched, and else SIGTERM
//   console close, shutdown        SIGTERM
//
// The C runtime's signals are caught too, for the sake of std::raise().

#include "os/signal_handlers.h"

#include <atomic>
#include <csignal>
#include <vector>

#include "os/signals.h"
#include "os/windows/win32.h"

namespace tfckpt::os {
namespace {

void (*earlier_handlers[NSIG])(int);
std::atomic<bool> is_caught[NSIG];

void on_raised_signal(int number) {
  // The runtime has gone back to the default action before this call.
  std::signal(number, on_raised_signal);
  on_stop_signal(number);
}

BOOL WINAPI on_console_event(DWORD event) {
  // Only a service gets this one, when any user logs off.
  if (event == CTRL_LOGOFF_EVENT) return FALSE;
  int number = event == CTRL_C_EVENT ? SIGINT : SIGTERM;
  if (event == CTRL_BREAK_EVENT && is_caught[SIGBREAK]) number = SIGBREAK;
  if (!is_caught[number]) return FALSE;
  const bool is_noted = note_stop_signal(number);
  if (event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT) return is_noted;
  // Windows ends the process as soon as this returns, and otherwise after about five seconds. So it
  // never returns, and the program has that long to save and exit.
  Sleep(INFINITE);
  return TRUE;
}

// It is never removed, since that would wait for a handler that is running.
bool add_console_handler() {
  keep_loaded();
  // The newest handler is asked first, so this has the runtime add its own beforehand.
  std::signal(SIGBREAK, std::signal(SIGBREAK, SIG_IGN));
  return SetConsoleCtrlHandler(on_console_event, TRUE) != 0;
}

}  // namespace

bool catch_signal(int number) {
  if (number != SIGINT && number != SIGTERM && number != SIGBREAK) return false;
  [[maybe_unused]] static const bool added = add_console_handler();
  earlier_handlers[number] = std::signal(number, on_raised_signal);
  is_caught[number] = true;
  return true;
}

void release_signal(int number) {
  is_caught[number] = false;
  std::signal(number, earlier_handlers[number]);
}

int64_t monotonic_milliseconds() { return static_cast<int64_t>(GetTickCount64()); }

std::vector<int> unhandled_interrupt_signals() {
  std::vector<int> signals;
  for (const int number : {SIGINT, SIGTERM}) {
    // Only setting a handler tells the last one.
    const auto handler = std::signal(number, SIG_IGN);
    std::signal(number, handler);
    if (handler == SIG_DFL) signals.push_back(number);
  }
  return signals;
}

void survive_file_size_limit() {}

}  // namespace tfckpt::os
