#include "base/statuses.h"

#include <string>

#include "absl/strings/cord.h"
#include "base/text.h"
#include "base/utf8.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kRangeMark = " (tfckpt range check)";

bool has_range_mark(std::string_view message) {
  return message.find(kRangeMark) != std::string_view::npos;
}

}  // namespace

absl::Status out_of_range(std::string_view message) {
  return absl::OutOfRangeError(cat(message, has_range_mark(message) ? "" : kRangeMark));
}

bool is_end_of_input(const absl::Status& status) {
  return absl::IsOutOfRange(status) && !has_range_mark(to_std(status.message()));
}

absl::Status printable_status(const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status escaped(status.code(), printable_lines(to_std(status.message())));
  status.ForEachPayload(
      [&](absl::string_view url, const absl::Cord& payload) { escaped.SetPayload(url, payload); });
  return escaped;
}

}  // namespace tfckpt::internal
