// The pieces of messages and statuses.

#ifndef TFCKPT_BASE_TEXT_H_
#define TFCKPT_BASE_TEXT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "tfckpt/log.h"
#include "tfckpt/path.h"

namespace tfckpt::internal {

// Some builds of Abseil have a string_view that is not the standard one.
inline absl::string_view to_absl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view to_std(absl::string_view text) { return {text.data(), text.size()}; }

inline absl::string_view cat_piece(std::string_view text) { return to_absl(text); }
inline absl::string_view cat_piece(PathView path) { return to_absl(path); }
template <typename T>
const T& cat_piece(const T& piece) {
  return piece;
}

// absl::StrCat that also takes std::string_view.
template <typename... Pieces>
std::string cat(const Pieces&... pieces) {
  return absl::StrCat(cat_piece(pieces)...);
}

template <typename... Pieces>
void warn(const Pieces&... pieces) {
  log_message(LogLevel::kWarning, cat(pieces...));
}

// std::equal, unlike ==, compiles to a few instructions for a literal.
inline bool starts_with(std::string_view text, std::string_view start) {
  return text.size() >= start.size() && std::equal(start.begin(), start.end(), text.begin());
}
inline bool ends_with(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && starts_with(text.substr(text.size() - end.size()), end);
}

inline absl::Span<const uint8_t> bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}
inline absl::Span<uint8_t> mutable_bytes_of(std::string& text) {
  return {reinterpret_cast<uint8_t*>(text.data()), text.size()};
}

// A name from a file or a user, fit for a message: in double quotes, with control
// characters escaped, and cut short if it is very long.
std::string quote(std::string_view name);

// `"a", "b", "c" and 4 more`.
std::string quote_list(const std::vector<std::string>& names, size_t most = 8);

// `status` with "<context>: " before its message. OK stays OK.
absl::Status annotate(const absl::Status& status, std::string_view context);

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_TEXT_H_
