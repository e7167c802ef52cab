#include "base/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <new>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

struct MarkedEncoding {
  std::string_view mark;
  const char* name;
};

// UTF-32LE comes first, because its mark starts with that of UTF-16LE.
constexpr MarkedEncoding kMarkedEncodings[] = {
    {{"\xFF\xFE\0\0", 4}, "UTF-32LE"}, {{"\0\0\xFE\xFF", 4}, "UTF-32BE"}, {"\xFF\xFE", "UTF-16LE"},
    {"\xFE\xFF", "UTF-16BE"},          {"\xEF\xBB\xBF", "UTF-8"},         {"", "UTF-8"}};

// Converts as much as is valid, and leaves the rest in `bytes`.
absl::StatusOr<std::string> convert_to_utf8(const char* encoding, std::string_view& bytes) {
  std::string text(2 * bytes.size(), '\0');
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    // Every system has UTF-8. A lack of memory must not pass for a fault of the file.
    if (errno == ENOMEM || std::string_view(encoding) == "UTF-8") throw std::bad_alloc();
    return absl::UnimplementedError(
        cat("this system cannot read ", encoding, "; save it as UTF-8"));
  }
  char* in = const_cast<char*>(bytes.data());
  size_t unread = bytes.size();
  char* out = text.data();
  size_t room = text.size();
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  bytes = {in, unread};
  text.resize(text.size() - room);
  return text;
}

}  // namespace

absl::StatusOr<std::string> decode_text_file(std::string_view bytes, std::string_view padding) {
  const MarkedEncoding& encoding =
      *std::find_if(std::begin(kMarkedEncodings), std::end(kMarkedEncodings),
                    [&](const MarkedEncoding& marked) { return starts_with(bytes, marked.mark); });
  bytes.remove_prefix(encoding.mark.size());
  TFCKPT_ASSIGN_OR_RETURN(std::string text, convert_to_utf8(encoding.name, bytes));
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  const auto refuse_at = [&](std::string::iterator place, std::string_view cause) {
    const auto line = std::count(text.begin(), place, '\n') + 1;
    return absl::InvalidArgumentError(cat("line ", line, " ", cause, "; save the file as UTF-8"));
  };
  // Padding need not fill a whole unit of a wide encoding.
  if (bytes.find_first_not_of(padding) != std::string_view::npos) {
    return refuse_at(text.end(), cat("is not ", encoding.name, " text"));
  }
  text.erase(text.find_last_not_of(padding) + 1);
  if (const auto nul = std::find(text.begin(), text.end(), '\0'); nul != text.end()) {
    return refuse_at(nul, "holds a NUL byte, as UTF-16 without a byte-order mark does");
  }
  return text;
}

}  // namespace tfckpt::internal
