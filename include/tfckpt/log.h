// Where the library's notes and warnings go.

#ifndef TFCKPT_LOG_H_
#define TFCKPT_LOG_H_

#include <functional>
#include <string_view>

#include "tfckpt/export.h"

namespace tfckpt {

// How much a message matters.
enum class LogLevel { kInfo, kWarning, kError };

// Receives one message, with no trailing newline. It may be called from any
// thread, but never from two at once.
using LogSink = std::function<void(LogLevel level, std::string_view message)>;

// Replaces the process's sink and returns the previous one. An empty sink
// stands for the default, which writes a line to standard error.
TFCKPT_API LogSink set_log_sink(LogSink sink);

// Sends `message` to the sink, with escapes such as \x1b for whatever could
// command a terminal. Line feeds and tabs stay.
TFCKPT_API void log_message(LogLevel level, std::string_view message);

}  // namespace tfckpt

#endif  // TFCKPT_LOG_H_
