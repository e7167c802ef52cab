#include "summary/tags.h"

#include <cstddef>

#include "base/text.h"
#include "base/utf8.h"

namespace tfckpt::internal {

absl::Status check_tag(std::string_view tag) {
  constexpr size_t kLongestTag = size_t{64} << 10;
  if (tag.empty()) return absl::InvalidArgumentError("a summary needs a tag");
  if (tag.size() > kLongestTag) {
    return absl::InvalidArgumentError(cat("the tag ", quote(tag), " is above the limit of 64 KiB"));
  }
  if (!is_utf8(tag)) {
    return absl::InvalidArgumentError(cat("the tag ", quote(tag), " is not UTF-8"));
  }
  return absl::OkStatus();
}

std::string scope_prefix(std::string_view scope) {
  const size_t last = scope.find_last_not_of('/');
  return last == std::string_view::npos ? "" : cat(scope.substr(0, last + 1), "/");
}

}  // namespace tfckpt::internal
