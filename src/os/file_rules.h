// What the file systems of all operating systems do alike.

#ifndef TFCKPT_OS_FILE_RULES_H_
#define TFCKPT_OS_FILE_RULES_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace tfckpt::os {

// Some systems refuse more than 2 GiB in one call.
inline constexpr size_t kLongestTransfer = size_t{1} << 30;

// `status` with an explanation or a remedy added in parentheses, unless that is empty.
inline absl::Status with_hint(const absl::Status& status, const std::string& hint) {
  if (hint.empty()) return status;
  return {status.code(), absl::StrCat(status.message(), " (", hint, ")")};
}

// InvalidArgument for a path with a NUL in it, which the system would cut short.
inline absl::Status check_path(std::string_view path) {
  if (path.find('\0') == std::string_view::npos) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the path \"", absl::Utf8SafeCHexEscape(std::string(path)), "\" has a NUL character in it"));
}

// A lock stands for a name in a folder, but one file may have names in many, as after `cp -al`. So
// a holder locks one byte below this offset. It is a prime, and twice it fits the oldest NFS.
inline constexpr int64_t kLockBytes = 1'000'000'007;

inline int64_t lock_byte(uint64_t folder_inode, std::string_view name) {
  uint64_t byte = folder_inode % kLockBytes;
  for (const char c : name) byte = (byte * 257 + static_cast<uint8_t>(c)) % kLockBytes;
  return static_cast<int64_t>(byte);
}

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_FILE_RULES_H_
