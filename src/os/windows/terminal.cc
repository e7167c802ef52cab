#include "os/terminal.h"

#include <fcntl.h>
#include <io.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "os/windows/win32.h"

namespace tfckpt::os {
namespace {

// The console that a stream goes to, or null. _isatty() would take NUL for one too.
HANDLE console_of(std::FILE* stream) {
  // A program that has only windows has no such streams.
  if (_fileno(stream) < 0) return nullptr;
  const auto handle = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
  DWORD mode = 0;
  return GetConsoleMode(handle, &mode) ? handle : nullptr;
}

// Whether the stream goes to a console, which from now on understands escape sequences.
bool make_terminal(std::FILE* stream) {
  const HANDLE console = console_of(stream);
  DWORD mode = 0;
  return console != nullptr && GetConsoleMode(console, &mode) &&
         SetConsoleMode(console,
                        mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

}  // namespace

void use_utf8_output() {
  for (std::FILE* const stream : {stdout, stderr}) {
    if (_fileno(stream) >= 0) _setmode(_fileno(stream), _O_BINARY);
  }
  // The code page is the console's, and would outlast the process.
  static const UINT earlier = GetConsoleOutputCP();
  if ((console_of(stdout) || console_of(stderr)) && SetConsoleOutputCP(CP_UTF8)) {
    std::atexit([] {
      std::fflush(nullptr);
      SetConsoleOutputCP(earlier);
    });
  }
}

Terminals find_terminals() {
  Terminals terminals;
  terminals.out = make_terminal(stdout);
  terminals.err = make_terminal(stderr);
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (GetConsoleScreenBufferInfo(console_of(terminals.err ? stderr : stdout), &screen)) {
    terminals.columns = static_cast<size_t>(screen.srWindow.Right - screen.srWindow.Left + 1);
  }
  return terminals;
}

void write_to_standard_error(std::string_view utf8) {
  const HANDLE console = console_of(stderr);
  const std::optional<std::wstring> wide = console ? to_wide(utf8) : std::nullopt;
  DWORD written = 0;
  if (wide &&
      WriteConsoleW(console, wide->data(), static_cast<DWORD>(wide->size()), &written, nullptr)) {
    return;
  }
  std::fwrite(utf8.data(), 1, utf8.size(), stderr);
  std::fflush(stderr);  // Windows buffers it when it is redirected.
}

}  // namespace tfckpt::os
