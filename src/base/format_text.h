// absl::StrFormat for a process that may run out of memory.

#ifndef TFCKPT_BASE_FORMAT_TEXT_H_
#define TFCKPT_BASE_FORMAT_TEXT_H_

#include <new>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"

namespace tfckpt::internal {

// Abseil appends the text from a destructor, where std::bad_alloc would end the process. This
// holds the failure back until Abseil has returned.
struct FormattedText {
  std::string text;
  bool whole = true;

  // NOLINTNEXTLINE(readability-identifier-naming): Abseil looks for this name.
  friend void AbslFormatFlush(FormattedText* out, absl::string_view piece) {
    try {
      out->text.append(piece.data(), piece.size());
    } catch (const std::bad_alloc&) {
      out->whole = false;
    }
  }
};

template <typename... Arguments>
std::string format_text(const absl::FormatSpec<Arguments...>& format,
                        const Arguments&... arguments) {
  FormattedText out;
  absl::Format(&out, format, arguments...);
  if (!out.whole) throw std::bad_alloc();
  return std::move(out.text);
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_FORMAT_TEXT_H_
