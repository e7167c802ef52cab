#include "format/graph/object_keys.h"

#include "base/text.h"

namespace tfckpt::internal {

std::string_view without_variable_suffix(std::string_view key) {
  if (ends_with(key, kVariableSuffix)) key.remove_suffix(kVariableSuffix.size());
  return key;
}

std::string unescape_path_part(std::string_view part) {
  std::string name;
  for (size_t i = 0; i < part.size(); ++i) {
    if (part[i] != '.') {
      name.push_back(part[i]);
    } else if (i + 1 < part.size() && (part[i + 1] == '.' || part[i + 1] == 'S')) {
      name.push_back(part[++i] == '.' ? '.' : '/');
    } else {
      return std::string(part);
    }
  }
  return name;
}

std::optional<SlotPath> split_slot_path(std::string_view path) {
  const size_t infix = path.find(kSlotInfix);
  if (infix == std::string_view::npos) return std::nullopt;
  const std::string_view rest = path.substr(infix + kSlotInfix.size());
  const size_t slash = rest.rfind('/');
  if (slash == std::string_view::npos) return std::nullopt;
  return SlotPath{path.substr(0, infix), rest.substr(0, slash), rest.substr(slash + 1)};
}

}  // namespace tfckpt::internal
