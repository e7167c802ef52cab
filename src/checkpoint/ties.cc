#include "checkpoint/ties.h"

#include <optional>

namespace tfckpt::internal {

std::map<std::string, size_t> tied_names(const Checkpoint& checkpoint) {
  std::map<std::string, size_t> ties;
  // A Saver stores every name in full, and its metadata is the program's own text.
  if (checkpoint.format_version() == 2 && checkpoint.find_step()) return ties;
  for (const auto& [name, value] : checkpoint.metadata()) {
    const std::optional<size_t> tensor = checkpoint.find_exact(value);
    if (tensor && name != "format" && !checkpoint.find_exact(name)) ties.emplace(name, *tensor);
  }
  return ties;
}

}  // namespace tfckpt::internal
