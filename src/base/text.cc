#include "base/text.h"

#include <algorithm>

#include "base/statuses.h"
#include "base/utf8.h"

namespace tfckpt::internal {

std::string quote(std::string_view name) {
  constexpr size_t kLongest = 400;
  return cat("\"", printable(name.substr(0, kLongest)), name.size() > kLongest ? "...\"" : "\"");
}

std::string quote_list(const std::vector<std::string>& names, size_t most) {
  std::string text;
  for (size_t i = 0; i < std::min(most, names.size()); ++i) {
    absl::StrAppend(&text, i == 0 ? "" : ", ", quote(names[i]));
  }
  if (names.size() > most) absl::StrAppend(&text, " and ", names.size() - most, " more");
  return text;
}

absl::Status annotate(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  const std::string message =
      cat(printable(context), ": ", printable_lines(to_std(status.message())));
  // Even one from a user's FileSystem or Copier is by now the failure of a call to the library.
  return absl::IsOutOfRange(status) ? out_of_range(message) : absl::Status(status.code(), message);
}

}  // namespace tfckpt::internal
