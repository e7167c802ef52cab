#include "checkpoint/ties.h"

#include <optional>

namespace tfckpt::internal {

std::map<std::string, size_t> tied_names(const Checkpoint& checkpoint) {
  std::map<std::string, size_t> ties;
  const std::map<std::string, std::string> metadata = checkpoint.metadata();
  // A Saver records no ties: its metadata is the program's own text. An export that has a step
  // too, and was converted to a checkpoint, still has its "format".
  const bool is_exported = metadata.count("format") != 0;
  if (checkpoint.format_version() == 2 && !is_exported && checkpoint.find_step()) return ties;
  for (const auto& [name, value] : metadata) {
    const std::optional<size_t> tensor = checkpoint.find_exact(value);
    if (tensor && name != "format" && !checkpoint.find_exact(name)) ties.emplace(name, *tensor);
  }
  return ties;
}

}  // namespace tfckpt::internal
