#include "summary/tags.h"

#include <cstddef>
#include <cstdint>

#include "base/text.h"

namespace tfckpt::internal {
namespace {

// The length of the character that starts a non-empty `text`, or 0 if none does.
size_t utf8_character_size(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t size = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < size) return 0;
  uint32_t code = lead & (0x7FU >> size);
  for (size_t i = 1; i < size; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3FU);
  }
  const bool overlong = (size == 3 && code < 0x800) || (size == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return overlong || surrogate || code > 0x10FFFF ? 0 : size;
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t size = utf8_character_size(text);
    if (size == 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string repair_utf8(std::string_view text) {
  std::string repaired;
  repaired.reserve(text.size());
  while (!text.empty()) {
    const size_t size = utf8_character_size(text);
    repaired += size == 0 ? std::string_view("\xEF\xBF\xBD") : text.substr(0, size);
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return repaired;
}

absl::Status check_tag(std::string_view tag) {
  constexpr size_t kLongestTag = size_t{64} << 10;
  if (tag.empty()) return absl::InvalidArgumentError("a summary needs a tag");
  if (tag.size() > kLongestTag) {
    return absl::InvalidArgumentError(cat("the tag ", quote(tag), " is above the limit of 64 KiB"));
  }
  if (!is_utf8(tag)) {
    return absl::InvalidArgumentError(cat("the tag ", quote(repair_utf8(tag)), " is not UTF-8"));
  }
  return absl::OkStatus();
}

std::string scope_prefix(std::string_view scope) {
  const size_t last = scope.find_last_not_of('/');
  return last == std::string_view::npos ? "" : cat(scope.substr(0, last + 1), "/");
}

}  // namespace tfckpt::internal
