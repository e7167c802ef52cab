#include "saver/restore/metadata_changes.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>

#include "base/text.h"

namespace tfckpt::internal {

std::vector<MetadataChange> compare_metadata(const Metadata& before, const Metadata& after) {
  std::vector<MetadataChange> changes;
  for (const auto& [key, value] : before) {
    const auto found = after.find(key);
    if (found == after.end()) {
      changes.push_back({key, value, std::nullopt});
    } else if (found->second != value) {
      changes.push_back({key, value, found->second});
    }
  }
  for (const auto& [key, value] : after) {
    if (before.count(key) == 0) changes.push_back({key, std::nullopt, value});
  }
  std::sort(changes.begin(), changes.end(),
            [](const MetadataChange& a, const MetadataChange& b) { return a.key < b.key; });
  return changes;
}

std::string describe_values(const MetadataChange& change) {
  constexpr size_t kLongestCommonStart = 100;
  constexpr size_t kLeadIn = 40;
  size_t cut = 0;
  if (change.before && change.after) {
    const std::string& a = *change.before;
    const std::string& b = *change.after;
    const auto common = static_cast<size_t>(
        std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin());
    if (common > kLongestCommonStart) cut = common - kLeadIn;
    // Back to the start of a UTF-8 character.
    while (cut > 0 && (static_cast<unsigned char>(a[cut]) & 0xC0U) == 0x80) --cut;
  }
  const auto shown = [&](const std::optional<std::string>& value) {
    return value ? cat(cut > 0 ? "..." : "", quote(std::string_view(*value).substr(cut))) : "none";
  };
  return cat(shown(change.before), " -> ", shown(change.after));
}

}  // namespace tfckpt::internal
